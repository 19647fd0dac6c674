"""Runs any Case on a session."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from difftest.device.worker import cl, stdout
from difftest.device.worker.calls import run_calls
from difftest.device.worker.session import Session
from difftest.device.worker.trial import Trial
from difftest.device.worker.watchdog import leave_checkpoint
from difftest.model.case import Case
from difftest.model.commands import Launch
from difftest.model.expectations import PRINTED
from difftest.model.finding import Verdict
from difftest.reference.judge import judge


def execute(session: Session, case: Case) -> dict[str, NDArray[np.uint8]]:
    """Runs one trial and returns the bytes of every buffer, and any text that the Case expects it to print."""
    if case.calls:
        return run_calls(session, case)
    kernels = session.kernels_of(case)
    with session.driver("run", case.timeout):
        trial = Trial(session, case, kernels)
        if not case.prints:
            return trial.run()
        results, text = stdout.captured(trial.run)
    return results | {PRINTED: np.frombuffer(text.encode(), np.uint8)}


def check(session: Session, case: Case, *, all_trials: bool = False, rebuild: bool = False) -> Verdict:
    """Runs and judges the Case's trials, leaving the number of each as the checkpoint."""
    session.kernel_in.cache_clear()  # a kernel object remembers arguments, and a failure that needs those cannot replay
    first, hits, checked = None, 0, 0
    for trial in range(case.trials):
        leave_checkpoint(trial)
        failure, compared = judge(case, execute(session, _unbuilt(session, case) if rebuild else case))
        first, hits, checked = first or failure, hits + bool(failure), checked + compared
        if failure and not all_trials:
            break
    return Verdict(trial + 1, hits, first, checked)


class _Builds(Counter[str]):
    """By source."""


def _unbuilt(session: Session, case: Case) -> Case:
    """The Case with a source that no cache has seen. A comment would not do, as some hash the preprocessed text."""
    builds = session.state[_Builds]
    builds[case.source] += 1
    if builds[case.source] == 1 or not case.source:
        return case
    return replace(case, source=f"{case.source}\ntypedef int difftest_build_{builds[case.source]};\n")


class Relauncher:
    """Launches a Case's kernel again and again, on buffers that stay on the device. Only `results` come back."""

    def __init__(self, session: Session, case: Case, results: Iterable[str]) -> None:
        self._session, self._timeout, kernels = session, case.timeout, session.kernels_of(case)
        with session.driver("run", case.timeout):
            self._trial, self._initial = Trial(session, case, kernels), Trial(session, case, kernels).memory
            self._results = {name: session.pinned(case.buffer(name).size) for name in results}

    def run(self, launch: Launch) -> dict[str, NDArray[np.uint8]]:
        """Resets the buffers and launches. The next call overwrites the results."""
        queue, memory = self._session.queue, self._trial.memory
        with self._session.driver("run", self._timeout):
            for name, initial in self._initial.items():
                cl.enqueue_copy(queue, memory[name], initial)
            self._trial.issue(launch)
            for name, host in self._results.items():
                cl.enqueue_copy(queue, host, memory[name])
        return self._results
