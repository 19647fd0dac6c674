"""Picks findings by state, kind, target, device and run, and a finding's Case by target and device."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import get_args

from difftest.errors import UsageError
from difftest.model.device import Device, matching
from difftest.model.finding import Kind, State
from difftest.store.reader import Store
from difftest.store.records import MOST_URGENT_FIRST, Finding, StoredCase


@dataclass(frozen=True)
class Filter:
    states: Sequence[str] = ()
    kinds: Sequence[str] = ()
    targets: Sequence[str] = ()  # globs
    device: str | None = None
    run: str | None = None

    def __post_init__(self) -> None:
        for what, given, allowed in (("state", self.states, get_args(State)), ("kind", self.kinds, get_args(Kind))):
            if wrong := [name for name in given if name not in allowed]:
                raise UsageError(f"{wrong[0]!r} is no {what}; choose from {', '.join(allowed)}")

    def admits(self, kind: Kind, state: State, targets: Sequence[str]) -> bool:
        is_there = not self.targets or any(fnmatchcase(name, glob) for glob in self.targets for name in targets)
        return is_there and (not self.kinds or kind in self.kinds) and (not self.states or state in self.states)


def search(store: Store, wanted: Filter) -> list[tuple[Finding, State]]:
    """Each match with its most urgent state on the devices asked for: now, or as the run asked for left it."""
    device = stored_device(store, wanted.device).key if wanted.device else None
    then = None
    if wanted.run:
        occurrences = store.occurrences(run=store.run(wanted.run).id)
        then = {(one.finding, one.build.device.key): one.state for one in occurrences}
    found = []
    for finding in store.findings():
        states: list[State] = []
        for standing in finding.standings:
            key = standing.build.device.key
            state = standing.state if then is None else then.get((finding.id, key))
            if state and device in (None, key) and wanted.admits(finding.kind, state, standing.targets):
                states.append(state)
        if states:
            found.append((finding, min(states, key=MOST_URGENT_FIRST.index)))
    return found


def best_case(store: Store, finding: Finding, glob: str | None, device: str | None) -> StoredCase:
    """The first of its Cases whose target matches `glob`, on the device with this text in its name."""
    where = stored_device(store, device).key if device else None
    for stored in store.cases(finding.id, device=where, limit=None if glob else 1):
        if fnmatchcase(stored.target, glob or "*"):
            return stored
    raise UsageError(f"{finding.id} has no Case for that target and device; `difftest show {finding.id}` lists them")


def stored_device(store: Store, text: str) -> Device:
    """The one device in the database with this text in its name or its platform's. It need not be present now."""
    devices = {build.device.key: build.device for build in store.builds()}.values()
    matches = matching(list(devices), text)
    if len(matches) != 1:
        listing = "".join(f"\n  {device.label}" for device in devices)
        raise UsageError(
            f"{'several devices match' if matches else 'no device matches'} {text!r}; the database has:{listing}"
        )
    return matches[0]
