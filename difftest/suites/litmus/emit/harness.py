"""Wraps a test in a kernel that runs thousands of its instances, and makes the Case that launches it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import msgspec

from difftest import templates
from difftest.engine.pace import power_of_two
from difftest.model.case import POISON, Buffer, Case
from difftest.model.commands import Argument, BufferArg, Launch, LocalArg, ValueArg
from difftest.model.device import Device
from difftest.model.expectations import Column, Tuples
from difftest.model.types import INT, UINT
from difftest.suites.litmus import features
from difftest.suites.litmus.emit.printer import Dialect, ThreadPrinter
from difftest.suites.litmus.program import LOCAL, Barrier, Outcome, Register, Test
from difftest.suites.litmus.stress import SWITCHES, Settings

BANKS = 32
WIDEST = 256  # work-items in a group. A kernel's own limit is rarely lower, and shows only once it is built
UNWRITTEN = int.from_bytes(4 * POISON, signed=True)
TIMEOUT_SECONDS = 60.0
RULE = "Each row is one instance of a race-free litmus test, and holds an outcome that the memory model allows."
_TEMPLATES = templates.environment(Path(__file__).parent)


@dataclass(frozen=True)
class Harness:
    """Lays a test's instances out over a launch.

    An instance takes `items_per_instance` work-items in each of the test's work-groups, and a team is one work-group
    of the launch for each of those. Threads of one warp get neighbouring work-items, and those of different warps are
    at least a warp apart. A CPU runs a group's work-items in turn, so there groups are narrow and loop for many rounds.

    In the kernel, `part` says which of the test's work-groups this is, and `seat` which of the instance's work-items.
    """

    test: Test
    device: Device
    dialect: Dialect = "atomic"
    switches: tuple[str, ...] = SWITCHES  # those that the kernel has code for
    halvings: int = 0  # of the number of instances
    widest: int = WIDEST
    kernel: str = "litmus"
    shared_source: str = ""  # see `in_one_program`

    @property
    def kind(self) -> str:
        return "cpu" if self.device.type == "cpu" else "gpu"

    @functools.cached_property
    def groups(self) -> list[list[list[int]]]:
        """The threads of each warp of each of the test's work-groups."""
        groups: dict[int, dict[int, list[int]]] = {}
        for index, thread in enumerate(self.test.threads):
            groups.setdefault(thread.group, {}).setdefault(thread.warp, []).append(index)
        return [list(warps.values()) for warps in groups.values()]

    @functools.cached_property
    def local_locations(self) -> list[str]:
        return [name for name in self._used_locations if self.test.locations[name].space == LOCAL]

    @functools.cached_property
    def _global_locations(self) -> list[str]:
        return [name for name in self._used_locations if name not in self.local_locations]

    @functools.cached_property
    def _used_locations(self) -> list[str]:
        names = {*self.test.observed, *(access.location for access in self.test.accesses())}
        return [name for name in self.test.locations if name in names]

    @functools.cached_property
    def looped(self) -> bool:
        """Whether the kernel runs rounds. That only helps groups to overlap, and would put any barrier in a loop."""
        has_barrier = any(isinstance(step, Barrier) for step in self.test.statements())
        return len(self.groups) > 1 and not self.local_locations and not has_barrier

    @functools.cached_property
    def items_per_warp(self) -> int:
        return power_of_two(2 * max(len(warp) for warps in self.groups for warp in warps) - 1)

    @functools.cached_property
    def items_per_instance(self) -> int:
        return self.items_per_warp * max(map(len, self.groups))

    @property
    def group_limit(self) -> int:
        return min(self.widest, self.device.max_work_group_size, self.device.max_work_item_sizes[0])

    @functools.cached_property
    def lanes(self) -> int:
        """The instances that a team runs at a time."""
        room = self.group_limit // self.items_per_instance
        if self.local_locations:
            room = min(room, self.device.local_mem_size // (8 * self._local_words))
        cpu_lanes = 1 if self.looped else 16
        return power_of_two(min(room, 128 if self.kind == "gpu" else cpu_lanes))

    @property
    def group_size(self) -> int:
        return self.lanes * self.items_per_instance

    @property
    def _local_words(self) -> int:
        """The local memory of one instance, when `Settings.conflicts` spaces instances out."""
        return max(BANKS, len(self.local_locations))

    @property
    def _printer(self) -> ThreadPrinter:
        return ThreadPrinter(self.test, self.dialect)

    @functools.cached_property
    def teams(self) -> int:
        """How many teams fill the device, before `Settings.spread` multiplies them."""
        return power_of_two(self.device.compute_units // len(self.groups))

    @functools.cached_property
    def instances(self) -> int:
        full = 4096 * self.teams if self.kind == "cpu" else self.teams * self.lanes * (128 if self.looped else 32)
        return max(full >> self.halvings, self.lanes, BANKS)

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        """A global location is read from its own buffer. Anything else is copied to an `out_` buffer."""
        prefixes = {name: "" if name in self._global_locations else "out_" for name in self.test.observed}
        return tuple(Column(str(name), prefix + self._printer.c_name(name)) for name, prefix in prefixes.items())

    @functools.cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        size, locations = 4 * self.instances, self.test.locations
        data = {self._printer.c_name(at): INT.pack(INT.encode(locations[at].initial)) for at in self._global_locations}
        data |= {column.buffer: POISON for column in self.columns if column.buffer not in data}
        buffers = [Buffer(name, "int", size, pattern) for name, pattern in data.items()]
        if "spins" in self.switches:
            buffers.append(Buffer("arrivals", "uint", size, b"\0"))
        if "stress" in self.switches:
            buffers.append(Buffer("scratch", "uint", 4 * self._work_items(Settings(spread=4)), b"\0"))
        return tuple(buffers)

    def _work_items(self, settings: Settings) -> int:
        return self._slots(settings) * self.items_per_instance * len(self.groups)

    def _slots(self, settings: Settings) -> int:
        return min(self.teams * self.lanes << settings.spread, self.instances) if self.looped else self.instances

    def _scalar_arguments(self, settings: Settings, seed: int) -> dict[str, int]:
        numbers = {"rounds": self.instances // self._slots(settings)} if self.looped else {}
        numbers |= {"seed": seed} if {"stress", "shuffle"} & set(self.switches) else {}
        return numbers | {name: getattr(settings, name) for name in self.switches}

    def launch(self, settings: Settings, seed: int) -> Launch:
        arguments: list[Argument] = [BufferArg(buffer.name) for buffer in self.buffers]
        if self.local_locations:
            arguments.append(LocalArg(4 * self.lanes * self._local_words))
        scalars = self._scalar_arguments(settings, seed)
        arguments += [ValueArg("uint", UINT.pack(value)) for value in scalars.values()]
        return Launch(self.kernel, tuple(arguments), (self._work_items(settings),), (self.group_size,))

    def case(self, settings: Settings, seed: int, allowed: frozenset[Outcome] = frozenset(), trials: int = 1) -> Case:
        expectations = (Tuples(self.columns, self.instances, tuple(sorted(allowed)), RULE),) if allowed else ()
        requires = features.required(self.test.statements(), self.device)
        modern = requires and self.dialect != "legacy"
        options = features.LANGUAGES[features.language(self.device)] if modern else ""
        case = Case(self.source, self.buffers, (self.launch(settings, seed),), expectations, options)
        return msgspec.structs.replace(case, requires=requires, trials=trials, timeout=TIMEOUT_SECONDS)

    @functools.cached_property
    def source(self) -> str:
        return self.shared_source or self.rendered()

    def rendered(self, *, with_helpers: bool = True) -> str:
        test, printer = self.test, self._printer
        types = {printer.c_name(name): printer.type_of(name) for name in self._global_locations}
        types |= {"arrivals": "global uint", "scratch": "global uint"}
        parameters = [f"{types.get(buffer.name, 'global int')} *{buffer.name}" for buffer in self.buffers]
        if self.local_locations:
            parameters.append("local int *cells")
        parameters += [f"uint {name}" for name in self._scalar_arguments(Settings(), 0)]
        seats = [
            {thread: row * self.items_per_warp + at for row, warp in enumerate(warps) for at, thread in enumerate(warp)}
            for warps in self.groups
        ]
        registers = [Register(at, name) for at, thread in enumerate(test.threads) for name in thread.registers]
        registers += [name for name in test.observed if isinstance(name, Register)]
        return _TEMPLATES.get_template("kernel.cl.j2").render(
            {name: name in self.switches for name in SWITCHES},
            kernel=self.kernel,
            with_helpers=with_helpers,
            printer=printer,
            parameters=parameters,
            parts=seats,
            phases=[printer.phases(thread) for thread in range(len(test.threads))],
            cells={name: self._group_using(name) for name in self.local_locations},
            registers=[printer.c_name(name) for name in dict.fromkeys(registers)],
            participants=[f"(part == {at} && seat == {n})" for at, part in enumerate(seats) for n in part.values()],
            quorum=len(test.threads) if self.kind == "gpu" else min(len(seats), self.device.compute_units),
            spacing=self._local_words,
            lanes=self.lanes,
            pack=self.items_per_warp,
            looped=self.looped,
        )

    def _group_using(self, location: str) -> int:
        users = {at for at, thread in enumerate(self.test.threads) for a in thread.accesses if a.location == location}
        return next((at for at, warps in enumerate(self.groups) if users.intersection(chain(*warps))), 0)


def in_one_program(harnesses: Sequence[Harness]) -> list[Harness]:
    """The same, as kernels of one source. Starting a build costs some drivers far more than a further kernel."""
    named = [replace(one, kernel=f"{one.kernel}{index}") for index, one in enumerate(harnesses)]
    source = "\n".join(one.rendered(with_helpers=one is named[0]) for one in named)
    return [replace(one, shared_source=source) for one in named]
