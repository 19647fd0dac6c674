"""Which targets a command is about."""

import re
from collections.abc import Sequence
from fnmatch import translate
from pathlib import Path

from msgspec.structs import replace

from difftest import suites
from difftest.engine import suite
from difftest.errors import UsageError
from difftest.model.device import Device
from difftest.model.work import Request, Target


def check_files(files: Sequence[Path], reference: Path | None) -> None:
    if reference and not files:
        raise UsageError("--ref needs the kernel that it is the reference of: difftest run my.cl --ref my.c")
    for file in (*files, *filter(None, [reference])):
        if not (file.is_file() or (file.is_dir() and file != reference)):
            raise UsageError(f"{file} is not a file" if file.exists() else f"{file} does not exist")
    suffixes = [suffix for entry in suites.SUITES.values() for suffix in entry.suffixes]
    for file in files:
        if suites.suffix_of(file) not in suffixes:
            endings = ", ".join(suffix for suffix in suffixes if suffix != suites.FOLDER)
            raise UsageError(f"{file} is no kernel or litmus test; their names end in {endings}")


def suites_for(request: Request, only: Sequence[str]) -> list[str]:
    """The suites that could have a matching target. Importing the others would waste the first second."""
    check_files(request.files, request.reference)
    given = set(map(suites.suffix_of, request.files))
    names = [name for name, entry in suites.SUITES.items() if not given or given & {*entry.suffixes}]
    starts = [re.split(r"[*?\[]", pattern)[0] for pattern in only or [""]]
    return [name for name in names if any(f"{name}/".startswith(at) or at.startswith(f"{name}/") for at in starts)]


def targets_for(device: Device, request: Request, only: Sequence[str]) -> dict[str, list[Target]]:
    """The matching targets by suite, those that the device must skip included."""
    found = {name: suite.targets(name, device, request) for name in suites_for(request, only)}
    if only:
        patterns = {pattern: re.compile(translate(pattern)) for pattern in only}
        for pattern, compiled in patterns.items():
            if not any(compiled.match(target.name) for targets in found.values() for target in targets):
                raise UsageError(
                    f"no target matches {pattern!r}. Names look like builtins/ldexp/float4, "
                    "and * matches any text; `difftest targets` lists them"
                )
        for name, targets in found.items():
            found[name] = [one for one in targets if any(compiled.match(one.name) for compiled in patterns.values())]
    return {name: targets for name, targets in found.items() if targets}


def in_check(targets: dict[str, list[Target]], shard: int, shards: int) -> dict[str, list[Target]]:
    """One shard's targets, each with the visits that a whole check gives it."""
    groups = [(name, group) for name, some in targets.items() for group in sorted({one.group for one in some})]
    # Each round of the deal starts one shard later, since cheap and costly groups tend to alternate.
    dealt = {group for at, group in enumerate(groups) if (at + at // shards) % shards == shard - 1}

    def is_ours(name: str, target: Target) -> bool:
        has_several = suites.SUITES[name].check_visits > 1
        return bool(check_visits(name, shard, shards)) if has_several else (name, target.group) in dealt

    chosen = {
        name: [replace(one, visits=suites.SUITES[name].check_visits) for one in some if is_ours(name, one)]
        for name, some in targets.items()
    }
    if not any(chosen.values()):
        raise UsageError(f"shard {shard}/{shards} has no work; use fewer shards, or a wider --only")
    return {name: some for name, some in chosen.items() if some}


def check_visits(name: str, shard: int, shards: int) -> range:
    """Those that the shard makes to each of its groups of this suite. The shards share them if there are several."""
    visits = range(suites.SUITES[name].check_visits)
    return visits[shard - 1 :: shards] if len(visits) > 1 else visits
