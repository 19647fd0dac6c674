"""Names the bug behind a forbidden outcome, or behind a failure of the driver on a litmus kernel."""

import math

from difftest.engine.hit_rate import trials_needed
from difftest.model.finding import Failure, Signature, Suspect
from difftest.suites.litmus import twins
from difftest.suites.litmus.emit.harness import UNWRITTEN, Harness
from difftest.suites.litmus.program import Outcome
from difftest.suites.litmus.recipe import RECIPE, Recipe, Subject
from difftest.suites.litmus.stress import DEPENDABLE, Settings
from difftest.suites.litmus.worker import Launching, WorstLaunch

LEAST_TRIALS = 100  # for when the device gets busier
REPLAY_SECONDS = 5  # about the longest that the trials of a rare outcome may take
TITLES = {
    "completion": "a work-item of a litmus test never writes its results",
    "coherence": "atomic accesses to one location are not coherent",
    "atomicity": "an atomic read-modify-write is not indivisible",
    "barrier": "a work-group barrier does not order memory",
    "release-acquire": "release and acquire do not order memory",
    "seq_cst": "seq_cst operations are not sequentially consistent",
}


def outcome_suspect(subject: Subject, harness: Harness, worst: WorstLaunch, outcome: Outcome) -> Suspect:
    promise, test = "completion" if UNWRITTEN in outcome else twins.broken_promise(harness.test, outcome), subject.test
    affordable = math.ceil(REPLAY_SECONDS / max(worst.seconds, 0.002))
    trials = max(min(trials_needed(worst.rate / 2), affordable), LEAST_TRIALS)

    def under(settings: Settings, fallback: Suspect | None = None) -> Suspect:
        return Suspect(
            Signature("litmus", promise, "wrong-result", "forbidden-outcome"),
            TITLES[promise],
            subject.origin.target,
            harness.case(settings, worst.seed, subject.model.tolerated, trials),
            recipe=RECIPE.encode(Recipe(subject.origin, settings, worst.seed, harness.widest)),
            facts=(("Litmus test", test.name), ("Forbidden outcome", test.describe(outcome))),
            fallback=fallback,
        )

    return under(worst.settings, under(DEPENDABLE[harness.kind]))


def driver_suspect(subject: Subject, harness: Harness, failure: Failure, launch: Launching) -> Suspect:
    return Suspect(
        Signature("litmus", "kernel", failure.kind, failure.cause),
        f"a litmus kernel fails: {failure.summary}",
        subject.origin.target,
        harness.case(launch.settings, launch.seed, trials=1 if failure.phase == "build" else 20),
        facts=(("Litmus test", subject.test.name),),
    )
