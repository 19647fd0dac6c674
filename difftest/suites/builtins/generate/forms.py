"""Chooses the form in which each visit tests its overloads. Every form is a separate path through a compiler."""

import zlib
from collections.abc import Iterator

import msgspec
import numpy as np

from difftest.engine.routes import why_not
from difftest.model.device import Device
from difftest.spec import versions
from difftest.spec.builtins import rules
from difftest.spec.builtins.overload import Overload
from difftest.suites.builtins.generate.operands import Drawn, Edges
from difftest.suites.builtins.recipe import RUN, Probe, Space

# After the plain first visit. A `bulk` visit compiles nothing new.
CYCLE = ("literal", "options", "mixed", "scalar", "bulk", "route")
ROUTES = ("spirv", "linked", "optimised-spirv", "binary")
_SPACES: tuple[Space, ...] = ("private", "global", "local")
_LITERAL_CALLS = 48  # in a program, for a few overloads; a whole group gets two for each
_POOL = 16 * RUN * 4


def plain(overload: Overload, widths: tuple[int, ...], device: Device, options: str = "") -> list[Probe]:
    """Operands are loaded at run time. Empty if the overload does not exist under these options."""
    if overload.language > versions.selected(options) and "-cl-std" not in options:
        options = f"{options} {next(_standards(device, overload.language), '')}".strip()
    if overload.language > versions.selected(options) or device.lacks(rules.needs(overload, options)):
        return []
    # A scalar operand is the same across a run of lanes, which width 1 should not be held to.
    with_scalars = tuple(width for width in widths if width > 1 and overload.always_scalar)
    parts: dict[tuple[int, ...], tuple[int, ...]] = {(): tuple(width for width in widths if width not in with_scalars)}
    parts |= {overload.always_scalar: with_scalars} if with_scalars else {}
    return [Probe(overload.key, some, options, scalars) for scalars, some in parts.items() if some]


def for_visit(device: Device, probes: list[Probe], seed: int, visit: int) -> list[Probe]:
    """The plain probes in the form that is this visit's turn."""
    turn, form = divmod(visit - 1, len(CYCLE))
    rng = np.random.default_rng(seed)
    offset = zlib.crc32(probes[0].key.encode())
    if CYCLE[form] == "route":
        usable = [name for name in ROUTES if not why_not(name, device)]
        return [msgspec.structs.replace(probe, route=usable[(offset + turn) % len(usable)]) for probe in probes]
    choices = _option_sets(device, any(probe.overload.is_floating for probe in probes))
    # Groups take the options in different orders, so that a short run still meets them all. Relaxed math is always
    # first, because it brings another library and other rules.
    if turn == 0 and CYCLE[form] == "options":
        choices = [options for options in choices if rules.FAST_MATH in options] or choices
    start = offset + 2 * turn + (CYCLE[form] != "options")
    varied: list[Probe] = []
    for probe in probes:
        overload = probe.overload
        is_new_form = CYCLE[form] != "scalar" or bool(overload.scalar_forms)
        options = choices[start % len(choices)] if CYCLE[form] == "options" or turn % 3 == 2 or not is_new_form else ""
        for changed in plain(overload, probe.widths, device, options):
            if overload.half_memory or (len(overload.results) == 2 and not overload.components):
                changed = msgspec.structs.replace(changed, space=_SPACES[(visit + turn) % len(_SPACES)])
            if CYCLE[form] in ("literal", "mixed") and overload.half_memory != "load":
                count = max(2, _LITERAL_CALLS // len(probes))
                varied += _with_literals(changed, device, seed, rng, count, mixed=CYCLE[form] == "mixed")
            elif CYCLE[form] == "scalar" and overload.scalar_forms and changed.widths != (1,):
                scalars = overload.scalar_forms[turn % len(overload.scalar_forms)]
                vectors = tuple(width for width in changed.widths if width > 1)
                varied.append(msgspec.structs.replace(changed, widths=vectors, scalars=scalars))
            else:
                varied.append(changed)
    return list(dict.fromkeys(varied))


def _standards(device: Device, least: str) -> Iterator[str]:
    """The options that select each version from this one on, the newest first."""
    return (f"-cl-std=CL{name}" for name in reversed(versions.selectable(device.capabilities, least)))


def _option_sets(device: Device, floating: bool) -> list[str]:
    sets = ["-cl-opt-disable", *_standards(device, "1.1")]
    if floating:
        # Relaxed math has defined accuracy only from OpenCL C 2.0.
        sets += [
            f"{rules.FAST_MATH} {next(_standards(device, '2.0'), '')}".strip(),
            "-cl-denorms-are-zero",
            "-cl-mad-enable",
        ]
        sets += [rules.CORRECTLY_ROUNDED] * ("correctly-rounded-divide-sqrt" in device.capabilities)
    return sets


def _with_literals(
    probe: Probe, device: Device, seed: int, rng: np.random.Generator, count: int, *, mixed: bool
) -> Iterator[Probe]:
    free, rule = msgspec.structs.replace(probe, scalars=()), probe.rule(device)
    pools = [batch.expand(free, rule) for batch in (Edges(seed, _POOL), Drawn(seed, _POOL, (0,)))]
    arity = len(probe.overload.operands)
    for _ in range(count):
        width, pool = int(rng.choice(probe.widths)), pools[rng.integers(2)]
        # Strength reduction looks for a vector of equal constants; folding is best served by many different ones.
        alike = probe.scalars or rng.random() < (0.7 if mixed and arity > 1 else 0.1)
        lanes = np.resize(rng.integers(_POOL, size=1 if alike else width), width)
        fixed = (
            sorted(rng.permutation(arity)[: rng.integers(1, arity)].tolist()) if mixed and arity > 1 else range(arity)
        )
        literals = tuple((index, tuple(pool[index][lanes].tolist())) for index in fixed)
        yield msgspec.structs.replace(probe, widths=(width,), literals=literals)
