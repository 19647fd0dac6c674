"""What every exporter prints: one Case of a finding, with how and where it failed."""

import re
from collections.abc import Iterator
from typing import Annotated

import msgspec

from difftest.device import variables
from difftest.model.case import Case
from difftest.model.data import Index, Record
from difftest.model.finding import ANY_SUITE, Failure, Signature
from difftest.store.records import StoredCase
from difftest.triage import severity

_NAME_LIMIT = 40
_AREAS = {
    "builtins": "builtin",
    "queue": "runtime",
    "api": "runtime",
    "printf": "builtin",
    "images": "image",
    ANY_SUITE: "driver",
}


class FailingDevice(Record, frozen=True):
    """The device and driver that failed. It holds nothing else about the machine, as exports get published."""

    platform: str
    platform_version: str
    name: str
    version: str
    driver_version: str
    build: str = ""  # the driver's label, or the hash of its libraries
    environment: tuple[tuple[str, str], ...] = ()  # the driver's own variables


class ExportedFinding(Record, frozen=True):
    """This is the body of a JSON case, so a field's name, default and meaning never change."""

    id: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-z]{1,64}\Z")]
    title: str
    target: str
    signature: Signature
    failure: Failure
    case: Case
    origin: FailingDevice | None = None
    trials: Index = 0  # `hits` of these failed; 0 if that was not measured
    hits: Index = 0
    facts: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, stored: StoredCase) -> ExportedFinding:
        device, build = stored.device, stored.build.label or stored.build.driver
        names = (device.platform, device.platform_version, device.name, device.version, device.driver_version)
        origin = FailingDevice(
            *names, build, tuple(variables.of_platform(device.platform).among(dict(device.environment)).items())
        )
        warning = (
            (("Warning", "The device failed the self-test, so this may mean little."),)
            if stored.self_test_failed
            else ()
        )
        facts = (*stored.facts, *_of_evidence(stored), *warning)
        identity = (stored.finding, stored.title, stored.target, stored.signature.given(stored.failure))
        return cls(*identity, stored.failure, stored.case, origin, stored.trials, stored.hits, facts)

    @property
    def name(self) -> str:
        """An identifier that also names the exported files, such as `builtin_sinpi_3fa9c2d41b`."""
        area = _AREAS.get(self.signature.suite, "compiler")
        words = re.findall(r"[a-z0-9]+", self.signature.operation.lower())
        return "_".join(filter(None, (area, "_".join(words)[:_NAME_LIMIT].strip("_"), self.id)))

    @property
    def rules(self) -> list[str]:
        """What the specification demands of the expectations that failed."""
        failed = {mismatch.expectation for mismatch in self.failure.mismatches}
        rules = (item.rule for index, item in enumerate(self.case.expectations) if index in failed)
        return list(dict.fromkeys(filter(None, rules)))


def _of_evidence(stored: StoredCase) -> Iterator[tuple[str, str]]:
    if stored.evidence.cures:
        yield "Cured by", ", or ".join(stored.evidence.cures)
    if stored.evidence.guilty_pass:
        yield "Guilty pass", f"It passes until {stored.evidence.guilty_pass} has run."
    yield from (("Remark", text) for text in severity.remarks(stored.signature, stored.case, stored.failure))
