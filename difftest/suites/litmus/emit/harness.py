"""Wraps a test in a kernel that runs thousands of its instances, and makes the Case that launches it."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from difftest.engine.pace import power_of_two
from difftest.model.case import POISON, Buffer, Case
from difftest.model.commands import Argument, BufferArg, Launch, LocalArg, ValueArg
from difftest.model.device import Device
from difftest.model.expectations import Column, Tuples
from difftest.model.types import INT, UINT
from difftest.suites.litmus import features
from difftest.suites.litmus.emit.printer import Dialect, Printer, c_name, flags, literal
from difftest.suites.litmus.program import LOCAL, Access, Barrier, Outcome, Statement, Test, walk
from difftest.suites.litmus.stress import SWITCHES, Settings

KERNEL = "litmus"
BANKS = 32
WIDEST = 256  # work-items in a group. A kernel's own limit is rarely lower, and shows only once it is built
UNWRITTEN = int.from_bytes(4 * POISON, signed=True)
TIMEOUT_SECONDS = 60.0
RULE = "Each row is one instance of a race-free litmus test, and holds an outcome that the memory model allows."


@functools.cache
def _template() -> jinja2.Template:
    text = Path(__file__).with_name("kernel.cl.j2").read_text()
    return jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    ).from_string(text)


@dataclass(frozen=True)
class Harness:
    """A test's work-groups are its parts, and its threads sit in seats of their part.

    Seats of one warp are neighbouring work-items, and those of different warps are at least a warp apart. A CPU runs
    the work-items of a group one after another, so there a part is one narrow group that keeps a core for many rounds.
    """

    test: Test
    device: Device
    dialect: Dialect = "atomic"
    switches: tuple[str, ...] = SWITCHES  # those that the kernel has code for
    shrink: int = 0  # halvings of the number of instances
    widest: int = WIDEST

    @property
    def kind(self) -> str:
        return "cpu" if self.device.type == "cpu" else "gpu"

    @functools.cached_property
    def parts(self) -> list[list[list[int]]]:
        """The threads of each warp of each part."""
        groups: dict[int, dict[int, list[int]]] = {}
        for index, thread in enumerate(self.test.threads):
            groups.setdefault(thread.group, {}).setdefault(thread.warp, []).append(index)
        return [list(warps.values()) for warps in groups.values()]

    @functools.cached_property
    def cells(self) -> list[str]:
        return [name for name in self._used if self.test.locations[name].space == LOCAL]

    @functools.cached_property
    def _used(self) -> list[str]:
        names = {*self.test.observed, *(access.location for access in self.test.accesses())}
        return [name for name in self.test.locations if name in names]

    @functools.cached_property
    def looped(self) -> bool:
        """Rounds only help work-groups to overlap, and would put any barrier in a loop."""
        has_barrier = any(isinstance(step, Barrier) for step in self.test.statements())
        return len(self.parts) > 1 and not self.cells and not has_barrier

    @functools.cached_property
    def pack(self) -> int:
        return power_of_two(2 * max(len(warp) for part in self.parts for warp in part) - 1)

    @functools.cached_property
    def seats(self) -> int:
        return self.pack * max(map(len, self.parts))

    @property
    def group_limit(self) -> int:
        return min(self.widest, self.device.max_work_group_size, self.device.max_work_item_sizes[0])

    @functools.cached_property
    def lanes(self) -> int:
        """The instances that a team runs at a time."""
        room = self.group_limit // self.seats
        cell_room = self.device.local_mem_size // (8 * max(BANKS, len(self.cells))) if self.cells else room
        return power_of_two(min(room, cell_room, 128 if self.kind == "gpu" else 1 if self.looped else 16))

    @functools.cached_property
    def teams(self) -> int:
        """At the least spread."""
        return power_of_two(self.device.compute_units // len(self.parts))

    @functools.cached_property
    def instances(self) -> int:
        full = 4096 * self.teams if self.kind == "cpu" else self.teams * self.lanes * (128 if self.looped else 32)
        return max(full >> self.shrink, self.lanes, BANKS)

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        in_buffer = set(self._used) - set(self.cells)
        return tuple(Column(name, c_name("" if name in in_buffer else "out_", name)) for name in self.test.observed)

    @functools.cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        size, locations = 4 * self.instances, self.test.locations
        starts = {c_name("", name): locations[name].initial for name in self._used if name not in self.cells}
        data = {name: INT.pack(INT.encode(value)) for name, value in starts.items()}
        data |= {column.buffer: POISON for column in self.columns if column.buffer not in data}
        buffers = [Buffer(name, "int", size, pattern) for name, pattern in data.items()]
        if "spins" in self.switches:
            buffers.append(Buffer("arrivals", "uint", size, b"\0"))
        if "stress" in self.switches:
            buffers.append(Buffer("scratch", "uint", 4 * self._work_items(Settings(spread=4)), b"\0"))
        return tuple(buffers)

    def _work_items(self, settings: Settings) -> int:
        return self._slots(settings) * self.seats * len(self.parts)

    def _slots(self, settings: Settings) -> int:
        return min(self.teams * self.lanes << settings.spread, self.instances) if self.looped else self.instances

    def _numbers(self, settings: Settings, seed: int) -> dict[str, int]:
        numbers = {"rounds": self.instances // self._slots(settings)} if self.looped else {}
        numbers |= {"seed": seed} if {"stress", "shuffle"} & set(self.switches) else {}
        return numbers | {name: getattr(settings, name) for name in self.switches}

    def launch(self, settings: Settings, seed: int) -> Launch:
        arguments: list[Argument] = [BufferArg(buffer.name) for buffer in self.buffers]
        arguments += [LocalArg(4 * self.lanes * max(BANKS, len(self.cells)))] * bool(self.cells)
        arguments += [ValueArg("uint", UINT.pack(value)) for value in self._numbers(settings, seed).values()]
        return Launch(KERNEL, tuple(arguments), (self._work_items(settings),), (self.lanes * self.seats,))

    def case(self, settings: Settings, seed: int, allowed: frozenset[Outcome] = frozenset(), trials: int = 1) -> Case:
        expectations = (Tuples(self.columns, self.instances, tuple(sorted(allowed)), RULE),) if allowed else ()
        requires = features.required(self.test.statements(), self.device)
        modern = requires and self.dialect != "legacy"
        options = features.LANGUAGES[features.language(self.device)] if modern else ""
        commands = (self.launch(settings, seed),)
        return Case(
            self.source,
            self.buffers,
            commands,
            expectations,
            options,
            requires=requires,
            trials=trials,
            timeout=TIMEOUT_SECONDS,
        )

    @functools.cached_property
    def source(self) -> str:
        test, printer = self.test, Printer(self.test, self.dialect)
        types = {c_name("", name): printer.type_of(name) for name in self._used}
        types |= {"arrivals": "global uint", "scratch": "global uint"}
        parameters = [f"{types.get(buffer.name, 'global int')} *{buffer.name}" for buffer in self.buffers]
        parameters += ["local int *cells"] * bool(self.cells) + [
            f"uint {name}" for name in self._numbers(Settings(), 0)
        ]
        seated = [
            {thread: row * self.pack + at for row, warp in enumerate(part) for at, thread in enumerate(warp)}
            for part in self.parts
        ]
        players = [f"(part == {at} && seat == {seat})" for at, part in enumerate(seated) for seat in part.values()]
        registers = [f"{at}:{name}" for at, thread in enumerate(test.threads) for name in thread.registers]
        registers += [name for name in test.observed if ":" in name]
        return _template().render(
            {name: name in self.switches for name in SWITCHES},
            parameters=parameters,
            parts=[self._phases(printer, seats) for seats in seated],
            cells=[self._cell(printer, name) for name in self.cells],
            registers=[c_name("", name) for name in dict.fromkeys(registers)],
            players=" || ".join(players),
            quorum=len(players) if self.kind == "gpu" else min(len(seated), self.device.compute_units),
            spacing=max(BANKS, len(self.cells)),
            lanes=self.lanes,
            pack=self.pack,
            looped=self.looped,
        )

    def _phases(self, printer: Printer, seats: dict[int, int]) -> list[dict[str, Any]]:
        """The code of a part's threads, cut at its barriers."""
        barriers = [step for step in self.test.threads[min(seats)].body if isinstance(step, Barrier)]
        phases: list[dict[str, Any]] = [{"turns": [], "barrier": flags(step.spaces)} for step in barriers]
        phases.append({"turns": [], "barrier": ""})
        for thread, seat in seats.items():
            pieces: list[list[Statement]] = [[]]
            for step in self.test.threads[thread].body:
                pieces[-1].append(step)
                pieces += [[]] if isinstance(step, Barrier) else []
            code = [printer.block(tuple(piece), thread) for piece in pieces]
            results = (name for name in self.test.observed if name.startswith(f"{thread}:"))
            code[-1] += [f"{c_name('out_', name)}[i] = {c_name('', name)};" for name in results]
            for phase, lines in zip(phases, code, strict=True):
                phase["turns"].append({"thread": thread, "seat": seat, "lines": lines})
        return phases

    def _cell(self, printer: Printer, name: str) -> dict[str, Any]:
        pointer, kind, initial = c_name("", name), printer.type_of(name), literal(self.test.locations[name].initial)
        atomic = "atomic" in kind
        final = f"atomic_load_explicit({pointer}, memory_order_relaxed, memory_scope_work_group)"
        users = (
            at
            for at, part in enumerate(self.parts)
            for warp in part
            for step in walk(step for thread in warp for step in self.test.threads[thread].body)
            if isinstance(step, Access) and step.location == name
        )
        return {
            "name": pointer,
            "type": kind,
            "start": f"atomic_init({pointer}, {initial})" if atomic else f"*{pointer} = {initial}",
            "result": f"{c_name('out_', name)}[i] = {final if atomic else '*' + pointer}"
            * (name in self.test.observed),
            "part": next(users, 0),
        }
