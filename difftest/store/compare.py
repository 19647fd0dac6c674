"""What differs between two runs, or two builds of a driver."""

from collections import defaultdict
from typing import Literal, NamedTuple

from difftest.errors import UsageError
from difftest.store.reader import Store
from difftest.store.records import Finding, Occurrence

Change = Literal["new", "regressed", "fixed", "untested", "failing"]
# Whether it failed on the first side and on the second, where None is that it was not seen at all.
_CHANGES: dict[tuple[bool | None, bool | None], Change] = {
    (None, True): "new",
    (False, True): "regressed",
    (True, False): "fixed",
    (True, None): "untested",
    (True, True): "failing",
}
_SHORTEST_HASH = 4


class Difference(NamedTuple):
    change: Change
    finding: Finding
    devices: tuple[str, ...]


class _Side(NamedTuple):
    devices: set[str]
    seen: list[Occurrence]  # oldest first


def compare(store: Store, first: str, second: str) -> list[Difference]:
    """Compares each device with itself if the sides share any, and otherwise all of one side with all of the other."""
    sides = _side(store, first), _side(store, second)
    by_device = bool(sides[0].devices & sides[1].devices)
    results: list[dict[tuple[str, str], bool | None]] = []
    labels = defaultdict(set)
    for side in sides:
        latest = {(one.finding, one.build.device.key): one for one in side.seen}
        failed: dict[tuple[str, str], bool | None] = {}
        for (finding, device), one in latest.items():
            key = finding, device if by_device else ""
            labels[key].add(one.build.device.label)
            # A pass counts only once there have been enough to call the finding fixed.
            failed[key] = failed.get(key) or (one.failed if one.failed or one.state == "fixed" else None)
        results.append(failed)
    changes: dict[tuple[Change, str], set[str]] = defaultdict(set)
    for key, names in labels.items():
        if change := _CHANGES.get((results[0].get(key), results[1].get(key))):
            changes[change, key[0]] |= names
    findings = store.findings({finding for _, finding in changes})
    return [
        Difference(change, finding, tuple(sorted(changes[change, finding.id])))
        for change in _CHANGES.values()
        for finding in findings
        if (change, finding.id) in changes
    ]


def _side(store: Store, text: str) -> _Side:
    runs, builds = store.runs(), store.builds()
    if text in ("latest", "previous") or text in {str(run.id) for run in runs}:
        run = store.run(text)
        return _Side({one.build.device.key for one in run.devices}, store.occurrences(run=run.id))
    matches = (
        [build for build in builds if text and build.label == text]
        or [build for build in builds if len(text) >= _SHORTEST_HASH and build.driver.startswith(text.lower())]
        or [build for build in builds if text.strip("0123456789") and text.casefold() in build.device.label.casefold()]
    )
    if not matches:
        raise UsageError(f"{text!r} is no run, label, driver hash or device; `difftest runs` lists them")
    ids = {build.id for build in matches}
    seen = [one for one in store.occurrences() if one.build.id in ids]
    return _Side({build.device.key for build in matches}, seen)
