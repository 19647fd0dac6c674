"""Turns a Script's steps into commands that have one right answer, with no more synchronization than that takes.

- Two commands are ordered if one writes a memory object that overlaps one that the other uses.
- A queue is flushed when another waits for one of its events.
- While a user event is pending nothing blocks, nothing is flushed and no long chain is enqueued, since a driver may
  wait in any of those.

Sets of commands are bit masks over their indexes.
"""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from difftest.model.commands import Barrier, Command, Finish, Flush, Map, MapImage, Marker, Release, UserEvent
from difftest.suites.queue.recipe import Script, Step, overlap, uses

MAX_HELD_REPEATS = 64
_BLOCKING = Map | MapImage | Finish


def schedule(script: Script) -> tuple[Command, ...]:
    scheduler = _Scheduler(script)
    for step in script.steps * script.rounds:
        scheduler.release(after=1)
        if script.queues[step.command.queue].out_of_order:  # where repeats would run at once
            for _ in range(step.command.repeat - 1):
                scheduler.add(Step(replace(step.command, repeat=1)))
            step = replace(step, command=replace(step.command, repeat=1))
        scheduler.add(step)
    scheduler.release()
    return tuple(scheduler.commands)


class _Scheduler:
    def __init__(self, script: Script) -> None:
        self.queues = script.queues
        self.overlapping = {a.name: [b.name for b in script.buffers if overlap(a, b)] for a in script.buffers}
        self.commands: list[Command] = []
        self.implies: list[int] = []  # for each command: what is complete once it is
        self.complete = 0  # the commands that the host has waited for
        self.enqueued = [0] * len(script.queues)  # what is complete once the queue is empty
        self.fence = [0] * len(script.queues)  # what a new command in the queue runs after, even with no wait list
        self.writer: dict[str, int] = {}
        self.readers: dict[str, list[int]] = defaultdict(list)
        self.held: dict[int, int] = {}  # user event: steps until its release
        self.unflushed: set[int] = set()

    def add(self, step: Step) -> None:
        command = step.command
        if isinstance(command, Flush):
            self._flush([command.queue])
            return
        blocks = isinstance(command, _BLOCKING) or command.repeat > MAX_HELD_REPEATS
        if blocks:
            self.release()
        wait = self._join(step, self._unordered(command))
        if step.hold and not blocks:
            wait.append(self._append(UserEvent(), 0))
            self.held[wait[-1]] = step.hold
        index = self._emit(replace(command, wait=tuple(wait)))
        for use in uses(command):
            if use.writes:
                self.writer[use.buffer], self.readers[use.buffer] = index, []
            else:
                self.readers[use.buffer].append(index)

    def release(self, after: int | None = None) -> None:
        """Completes the user events that are due once `after` more steps have passed, or by default all."""
        for event, steps in reversed(list(self.held.items())):
            self.held[event] = steps - (after or steps)
            if self.held[event] <= 0:
                del self.held[event]
                self._append(Release(event), 0)
        self._flush([])

    def _unordered(self, command: Command) -> list[int]:
        """The earlier commands that this one must wait for, leaving out those it already follows in another way."""
        hazards: set[int] = set()
        for use in uses(command):
            for name in self.overlapping[use.buffer]:
                hazards.update([self.writer[name]] if name in self.writer else [])
                hazards.update(self.readers[name] if use.writes else [])
        ordered, needed = self.complete | self.fence[command.queue], []
        for index in sorted(hazards, reverse=True):
            if not ordered >> index & 1:
                needed.append(index)
                ordered |= self.implies[index]
        return needed[::-1]

    def _join(self, step: Step, needed: list[int]) -> list[int]:
        """Orders the step after `needed`, and returns the wait list that it still needs."""
        queue, sources = step.command.queue, sorted({self.commands[index].queue for index in needed})
        if step.join == "event" or not needed:
            return needed
        if step.join == "marker":
            return [self._emit(Marker(queue=source)) for source in sources]
        if step.join == "barrier":
            self._emit(Barrier(queue=queue, wait=() if sources == [queue] else tuple(needed)))
            return []
        self.release()
        for source in sources:
            self._emit(Finish(queue=source))
        return []

    def _emit(self, command: Command) -> int:
        queue = command.queue
        sources = {self.commands[index].queue for index in command.wait if index not in self.held}
        self._flush(sources - {queue})
        follows = self.complete | self.fence[queue]
        for index in command.wait:
            follows |= self.implies[index]
        if isinstance(command, Marker | Barrier | Finish) and not command.wait:
            follows |= self.enqueued[queue]
        if isinstance(command, _BLOCKING):
            self.complete |= follows
        index = self._append(command, follows)
        self.enqueued[queue] |= self.implies[index]
        if isinstance(command, Barrier) or not self.queues[queue].out_of_order:
            self.fence[queue] = self.implies[index]
        return index

    def _flush(self, queues: Iterable[int]) -> None:
        self.unflushed.update(queues)
        if not self.held:
            for queue in sorted(self.unflushed):
                self._append(Flush(queue=queue), 0)
            self.unflushed.clear()

    def _append(self, command: Command, follows: int) -> int:
        self.implies.append(follows | 1 << len(self.commands))
        self.commands.append(command)
        return len(self.commands) - 1
