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
    # OpenCL C 1.1 only added to the language, so an older compiler rejects the program, which is exit 125 too.
    write_requirements(out, case, checked=() if kind in ("build-error", "api-error") else ("opencl-c-1.1",))
    requirements = out.take()
    builds.write_repeats()
    in_main = bool(kernels) and not (case.calls or builds.functions)
    builds.write_all(kernels, two_processes=True, declare=in_main)
    trial.write_group_limits(out, exported, kernels)
    setup = out.take()
    # A driver that has corrupted its heap may die only when it frees something.
    may_die_freeing = kind in out.timed_kinds and exported.failure.phase != "build"
    trial.write_trial(out, exported, kernels, release=case.trials > 1 or may_die_freeing)
    parts = {"requirements": requirements, "setup": setup, "builds": builds, "in_main": in_main}
    return trial.render("repro.c", out, exported, kernels, shows_build_log=out.shows_build_log, **parts)
