"""One C file that needs nothing but an OpenCL loader."""

import functools

from difftest.export.exported_finding import ExportedFinding
from difftest.export.host import trial
from difftest.export.host.programs import Builds
from difftest.export.host.requirements import write_requirements
from difftest.export.host.writer import Writer


@functools.lru_cache(1)  # the Markdown report includes it
def render(exported: ExportedFinding) -> str:
    case, kind = exported.case, exported.failure.kind
    out = Writer(shows_build_log=kind == "build-error" or (kind, exported.failure.phase) == ("api-error", "build"))
    kernels, builds = trial.name_kernels(out, case), Builds(out, exported)
    write_requirements(out, case.requires)
    requirements = out.take()
    builds.write_repeats()
    in_main = case.trials == 1 and bool(kernels) and not (case.calls or builds.functions)
    builds.write_all(kernels, two_processes=True, declare=in_main)
    trial.write_group_limits(out, exported, kernels)
    setup = out.take()
    # A driver that has corrupted its heap may die only when it frees something.
    trial.write_trial(out, exported, kernels, release=case.trials > 1 or kind in ("crash", "hang"))
    parts = {"requirements": requirements, "setup": setup, "builds": builds, "in_main": in_main}
    return trial.render("repro.c", out, exported, kernels, shows_build_log=out.shows_build_log, **parts)
