"""Runs any Case on a session."""

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from difftest.device.worker.session import Session
from difftest.device.worker.trial import Trial
from difftest.device.worker.watchdog import leave_breadcrumb
from difftest.errors import HarnessError
from difftest.model.case import Case
from difftest.model.commands import Launch
from difftest.model.finding import Verdict
from difftest.reference.judge import judge


def execute(session: Session, case: Case) -> dict[str, NDArray[np.uint8]]:
    """Runs one trial and returns the bytes of every buffer."""
    if case.source:
        session.program(case.source, case.options)
    kernels: dict[str, Any] = {}
    launches = (command for command in case.commands if isinstance(command, Launch))
    for name, local_size in dict.fromkeys((launch.kernel, launch.local_size) for launch in launches):
        kernel = kernels[name] = session.kernel(case.source, case.options, name)
        if local_size and np.prod(local_size) > session.work_group_limit(kernel):
            raise HarnessError(f"the device cannot run {name} in groups of {local_size}")
    with session.driver("run", case.timeout):
        queues = [
            cl.CommandQueue(session.context, properties=int(queue.out_of_order))
            if index or queue.out_of_order
            else session.queue
            for index, queue in enumerate(case.queues)
        ]
        return Trial(session.context, queues, kernels, case).run()


def check(session: Session, case: Case, *, all_trials: bool = False) -> Verdict:
    """Runs and judges the Case's trials, leaving the number of each as the breadcrumb."""
    first, hits, checked = None, 0, 0
    for trial in range(case.trials):
        leave_breadcrumb(trial)
        failure, compared = judge(case, execute(session, case))
        first, hits, checked = first or failure, hits + bool(failure), checked + compared
        if failure and not all_trials:
            break
    return Verdict(trial + 1, hits, first, checked)
