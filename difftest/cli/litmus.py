import random
from pathlib import Path
from typing import Annotated

import typer

from difftest.cli import options
from difftest.report.terminal import one_line, say


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Tests, logs, or names of built-in tests.")],
    model_only: Annotated[bool, typer.Option("--model-only", help="Print the verdicts, and use no device.")] = False,
    device: options.OneDevice = None,
    time: Annotated[str, typer.Option("--time", metavar="TIME", help="How long to run each test.")] = "2s",
    seed: Annotated[int | None, typer.Option("--seed", help="Seeds the search and the placement.")] = None,
    stress: Annotated[bool | None, typer.Option(help="Memory stress. A switch not given is searched.")] = None,
    bank_conflicts: Annotated[bool | None, typer.Option(help="Neighbouring instances share a bank.")] = None,
    random_threads: Annotated[bool | None, typer.Option(help="Randomised thread placement.")] = None,
    start_barrier: Annotated[bool | None, typer.Option(help="A bounded barrier before each instance.")] = None,
    plain: Annotated[bool, typer.Option("--plain", help="Turn off every switch that is not given.")] = False,
    db: options.Db = None,
    as_json: options.Json = False,
) -> None:
    """Run litmus tests, print their histograms, and hold them against the memory model.

    Exits 0 with no findings, 1 with findings, 2 on bad input, and 3 if nothing ran or a failure did not recur.
    """
    from difftest.campaign.settings import duration
    from difftest.suites.litmus import log, standalone
    from difftest.suites.litmus.run import LitmusResult

    seconds, subjects = duration(time), standalone.subjects(files)
    if model_only:
        if as_json:
            options.print_json([log.as_json(LitmusResult(subject)) for subject in subjects])
        else:
            say("\n\n".join(map(log.model_text, subjects)))
        return
    switches = {"stress": stress, "conflicts": bank_conflicts, "shuffle": random_threads, "spins": start_barrier}
    pinned = {name: bool(wanted) for name, wanted in switches.items() if plain or wanted is not None}
    chosen, studies = options.one_device(device), []
    for study in standalone.studies(
        subjects, chosen, seconds, random.getrandbits(32) if seed is None else seed, pinned
    ):
        studies.append(study)
        if not as_json:
            say("\n" * (len(studies) > 1) + log.text(study, chosen))
    checked = sum(study.instances for study in studies)
    code, stored = 0 if checked else 3, {}
    if suspects := [suspect for study in studies for suspect in study.suspects]:
        from difftest.campaign.adopt import adopt

        outcome = adopt(suspects, chosen, db or options.DEFAULT_DB, checked=checked)
        for finding in (reported.finding for reported in outcome.findings):
            say(f"Finding {finding.id}  {one_line(finding.title)}", error=as_json)
            stored[finding.id] = finding.targets
        for problem in outcome.problems:
            say(f"{one_line(problem.target)}: {problem.message}", error=True)
        code = 1 if stored else 3
    if as_json:
        failed = ({suspect.target for suspect in study.suspects} for study in studies)
        ids = ([key for key, targets in stored.items() if own.intersection(targets)] for own in failed)
        options.print_json(
            [log.as_json(study) | {"findings": found} for study, found in zip(studies, ids, strict=True)]
        )
    raise typer.Exit(code)
