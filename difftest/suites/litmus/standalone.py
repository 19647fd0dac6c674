"""Runs the tests that a user names, outside a campaign. The best settings for each are kept in the cache folder."""

import hashlib
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from difftest import paths
from difftest.device.device_worker import DeviceWorker
from difftest.errors import HarnessError
from difftest.model.device import Device
from difftest.model.reasons import reason_for
from difftest.model.work import Problem
from difftest.suites.litmus import generate
from difftest.suites.litmus.recipe import Origin, Subject, load_files
from difftest.suites.litmus.run import LitmusResult, run_test
from difftest.suites.litmus.stress import Settings


def subjects(arguments: Sequence[Path]) -> list[Subject]:
    """Each argument is a file, or else the name of a built-in test."""
    known, names = generate.built_in_tests(), [str(path).removeprefix("litmus/") for path in arguments]
    built_in = [name in known and not path.exists() for name, path in zip(names, arguments, strict=True)]
    files = iter(load_files([path for path, is_name in zip(arguments, built_in, strict=True) if not is_name]))
    return [
        Subject.load(Origin(f"litmus/{name}")) if is_name else next(files)
        for name, is_name in zip(names, built_in, strict=True)
    ]


def results(
    tests: Sequence[Subject], device: Device, seconds: float, seed: int, pinned: Mapping[str, bool]
) -> Iterator[LitmusResult]:
    with DeviceWorker(device) as worker:
        for subject in tests:
            key = hashlib.sha256(msgspec.json.encode((device.key, subject.origin))).hexdigest()[:16]
            cached = paths.cache("litmus") / f"{key}.json"
            try:
                start = msgspec.json.decode(cached.read_bytes(), type=Settings)
            except FileNotFoundError, msgspec.DecodeError:
                start = None
            try:
                with worker.exploring(limit_memory=False):
                    result = run_test(subject, worker, seconds, seed, start, pinned)
            except HarnessError as error:
                result = LitmusResult(
                    subject, str(error), problem=Problem(subject.origin.target, str(error), reason_for(error))
                )
            if worker.failures and not (result.suspects or result.excuse or result.problem):
                result.problem = Problem(subject.origin.target, worker.failures[0].summary, "not-reproduced")
            if result.instances and not pinned:
                draft = cached.with_suffix(f".{secrets.token_hex(4)}")
                draft.write_bytes(msgspec.json.encode(result.seen.best))
                draft.replace(cached)
            yield result
            worker.recycle()
