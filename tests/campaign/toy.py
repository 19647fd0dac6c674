"""A small suite for testing campaigns on a real driver, with counts that are known in advance.

`python -m tests.campaign.toy ...` is difftest with only this suite, and Dask workers take it as a preload.
A job checks 5 results a target. TOY_GROUPS, TOY_VISITS and TOY_PAUSE shape the work; TOY_LOG records it.
"""

import json
import os
import sys
import time

from msgspec.structs import replace

from difftest import suites
from difftest.device.device_worker import DeviceWorker
from difftest.model.case import Buffer, Case
from difftest.model.commands import BufferArg, Launch
from difftest.model.expectations import Bits
from difftest.model.finding import Signature, Suspect
from difftest.model.types import INT
from difftest.model.work import Known, Notes, Report, Target

LANES = 5
# Its kernels say `TWIST(x)`, which is x unless a planted prelude defines it.
SOURCE = "#ifndef TWIST\n#define TWIST(x) x\n#endif\nkernel void k(global int *p) {{ p += get_global_id(0); *p = {}; }}"


def case(operation, lanes=LANES):
    data = INT.pack(*range(lanes))
    launch = Launch("k", (BufferArg("p"),), (lanes,))
    expected = Bits("p", data, len(data), rule="A copy is exact.")
    return Case(
        SOURCE.format(f"TWIST(*p) /* {operation} */"), (Buffer.holding("p", INT, data),), (launch,), (expected,)
    )


def suspect(operation, form="int", kind="wrong-result", failure_class="value", lanes=LANES, recipe=b""):
    signature = Signature("toy", operation, kind, failure_class)
    return Suspect(signature, f"{operation} is wrong", f"toy/{operation}/{form}", case(operation, lanes), recipe=recipe)


def targets(device, request):
    groups, visits = int(os.environ.get("TOY_GROUPS", "2")), int(os.environ.get("TOY_VISITS", "1"))
    offered = [
        Target(f"toy/op{index}/{form}", f"op{index}", cost=groups - index, visits=visits or None)
        for index in range(groups)
        for form in ("int", "int2")
    ]
    return [*offered, Target("toy/op0/quad", "op0", skip="the device lacks quads")]


def explore(job, worker: DeviceWorker):
    report = Report()
    for target in job.targets:
        _, operation, form = target.name.split("/")
        kinds = ("crash", "build-error")
        if any(known.target == target.name and known.signature.kind in kinds for known in job.known):
            continue
        verdict = worker.run(case(operation))
        report.count(target.name, verdict.checked)
        report.notes[target.name] = Notes(
            memory={"jobs": job.notes.get(target.name, Notes()).memory.get("jobs", 0) + 1}
        )
        if verdict.failure:
            found = suspect(operation, form, verdict.failure.kind, recipe=os.environ.get("TOY_RECIPE", "").encode())
            report.suspects += [found] * (Known(found.signature, found.target) not in job.known)
    time.sleep(float(os.environ.get("TOY_PAUSE", "0")))
    if "TOY_LOG" in os.environ:
        jobs = job.notes.get(target.name, Notes()).memory.get("jobs", 0)
        with open(os.environ["TOY_LOG"], "a") as log:  # noqa: PTH123
            print(json.dumps({"group": target.group, "visit": job.visit, "seed": job.seed, "jobs": jobs}), file=log)
    return report


def minimize(found, worker, deadline):
    """The recipe is the exact class of the failure. With TOY_STALL, time always runs out."""
    if "TOY_STALL" in os.environ:
        return found
    exact = replace(found.signature, failure_class=found.recipe.decode())
    return replace(found, signature=exact, case=case(exact.operation, 1), recipe=b"")


def register():
    suites.SUITES.clear()
    suites.SUITES["toy"] = suites.Entry(1)
    sys.modules["difftest.suites.toy.suite"] = sys.modules[__name__]


def dask_setup(worker):
    register()


if __name__ == "__main__":
    from difftest.cli import main

    register()
    main()
