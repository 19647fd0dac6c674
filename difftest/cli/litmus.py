import random
from pathlib import Path
from typing import Annotated

import typer

from difftest.cli import options
from difftest.report.terminal import one_line, say
lazy from difftest.campaign.result import Inconclusive
lazy from difftest.campaign.run import run_campaign
lazy from difftest.campaign.settings import Settings, duration
lazy from difftest.model.work import Problem, Report
lazy from difftest.report.terminal_run import inconclusive_json
lazy from difftest.suites.litmus import log, standalone
lazy from difftest.suites.litmus.run import LitmusResult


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

    Exits 0 with no findings, 1 with findings, 2 on bad input, and 3 if the result is inconclusive.
    """
    seconds, subjects = duration(time), standalone.subjects(files)
    if model_only:
        if as_json:
            options.print_json([log.as_json(LitmusResult(subject)) for subject in subjects])
        else:
            say("\n\n".join(map(log.model_text, subjects)))
        return
    switches = {"stress": stress, "conflicts": bank_conflicts, "shuffle": random_threads, "spins": start_barrier}
    pinned = {name: bool(wanted) for name, wanted in switches.items() if plain or wanted is not None}
    chosen, results = options.one_device(device), []
    for result in standalone.results(
        subjects, chosen, seconds, random.getrandbits(32) if seed is None else seed, pinned
    ):
        results.append(result)
        if not as_json:
            say("\n" * (len(results) > 1) + log.text(result, chosen))

    report = Report(suspects=[suspect for result in results for suspect in result.suspects])
    for result in results:
        report.count(result.subject.origin.target, result.instances)
    doubts = [Inconclusive(result.problem) for result in results if result.problem]
    stored = {}
    if report.suspects:
        index = str(options.all_devices().index(chosen))
        settings = Settings(devices=(index,), db=db or options.DEFAULT_DB, jobs=1, ignore_self_test=True)
        outcome = run_campaign(settings, only_triage={"litmus": report})
        for finding in (reported.finding for reported in outcome.findings):
            say(f"Finding {finding.id}  {one_line(finding.title)}", error=as_json)
            stored[finding.id] = finding.targets
        doubts += outcome.inconclusive
    elif not any(report.checked.values()):
        doubts.append(Inconclusive(Problem("", "no test could run on this device", "not-tested")))
    for one in doubts:
        say(
            f"Inconclusive ({one.problem.reason}) {one_line(one.problem.target)}: {one.problem.message}. {one.advice}",
            error=True,
        )
    if as_json:
        rows = []
        for result in results:
            target = result.subject.origin.target
            found = [key for key, targets in stored.items() if result.suspects and target in targets]
            own = [inconclusive_json(one) for one in doubts if one.problem.target in ("", target)]
            rows.append(log.as_json(result) | {"findings": found, "inconclusive": own})
        options.print_json(rows)
    raise typer.Exit(1 if stored else 3 if doubts else 0)
