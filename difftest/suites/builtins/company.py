"""A failure that shows only in a fused program, and the search for the fewest other members that it needs."""

import msgspec
from msgspec.structs import replace

from difftest.device.device_worker import DeviceWorker
from difftest.model.data import Record
from difftest.model.device import Device
from difftest.model.finding import Signature, Suspect
from difftest.suites.builtins.emit import printer
from difftest.suites.builtins.emit.cases import BROKEN, FailingCall, at_width, case_in_company, suspect
from difftest.suites.builtins.recipe import Probe, Vectors
from difftest.suites.thinning import thinned

RECIPE_PREFIX = b"company"
CROWD = 8  # a failure that needs more members than this is about the kernel's size, and not about its operation


class Company(Record, frozen=True):
    failing: FailingCall
    members: tuple[Probe, ...]  # of the kernel, each at one width, with the failing's among them
    group: Vectors  # the operands of the failing work-group
    item: int

    @classmethod
    def of(cls, failing: FailingCall, program: printer.Program, group: Vectors, item: int) -> "Company":
        kernels = {at_width(*member): kernel for member, (kernel, _) in program.members.items()}
        members = tuple(probe for probe, kernel in kernels.items() if kernel == kernels[failing.probe])
        return cls(failing, members, group, item)

    def suspect(self, device: Device, *, minimized: bool = False) -> Suspect:
        program = printer.fused(self.members)
        found = suspect(self.failing, case_in_company(self.failing, device, program, self.group, self.item))
        if len(self.members) > CROWD:
            kind = found.signature.kind
            signature = Signature("builtins", "crowd", kind, "")
            what = "gives a wrong result" if kind == "wrong-result" else BROKEN[kind]
            found = replace(found, signature=signature, title=f"a kernel of many built-ins {what}")
        return replace(found, recipe=b"" if minimized else RECIPE_PREFIX + msgspec.json.encode(self))


def minimize(recipe: bytes, worker: DeviceWorker, deadline: float) -> Suspect:
    """Keeps only the members without which the same kind of failure does not show."""
    company = msgspec.json.decode(recipe.removeprefix(RECIPE_PREFIX), type=Company)
    own, kind = company.failing.probe, company.failing.signature.kind

    def still_fails(candidate: Company) -> bool:
        failure = worker.run(candidate.suspect(worker.device).case).failure
        return failure is not None and failure.kind == kind

    in_first_group = replace(company, item=company.item % (len(company.group[0]) // company.failing.width))
    company = in_first_group if in_first_group != company and still_fails(in_first_group) else company

    def among(others: list[Probe]) -> Company:
        kept = {own, *others}
        return replace(company, members=tuple(probe for probe in company.members if probe in kept))

    others = [probe for probe in company.members if probe != own]
    others, finished = thinned(others, lambda fewer: fewer if still_fails(among(fewer)) else None, deadline)
    return among(others).suspect(worker.device, minimized=finished)
