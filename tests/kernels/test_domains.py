"""The catalog's domains and allowances are written in NumPy, and again in C for kernels that run on the host."""

import numpy as np
import pytest

from difftest.inputs.edges import all_edges, core_edges
from difftest.model.types import HALF
from difftest.reference import build
from difftest.reference.emulator import domains, runtime
from difftest.spec.builtins import catalog
from difftest.spec.builtins.rules import rule_for

LANES = 4000
DEFINED, OPEN, UNDEFINED = range(3)
PRELUDE = f"""#define EXPLORING 1
#include <float.h>
#include <math.h>
#include "builtins/types.h"
enum {{ DT_OPEN = {OPEN}, DT_UNDEFINED = {UNDEFINED} }};
#define dt_fail(how, what) {{ verdicts[i] = how; continue; }}
"""
# Operators and casts reach the host as instructions, which clang's sanitizers check.
OVERLOADS = [
    overload
    for group in catalog.groups().values()
    for overload in group.overloads
    if (overload.domain or overload.allowance or overload.composite)
    and overload.results[0].references
    and overload.call[:1] in ("", "c")
    and "_rt" not in overload.name
]


def function(index, overload):
    lanes = [f"((cl_{scalar.name} *)operands[{at}])[i]" for at, scalar in enumerate(overload.operands)]
    values = [f"half_value({lane})" if overload.subject == HALF else lane for lane in lanes]
    return f"""void check{index}(void **operands, int flushed_sizes, char *verdicts, double *allowances) {{
      struct {{ int flushed_sizes; }} dt_launch = {{flushed_sizes}};
      for (int i = 0; i < {LANES}; i++) {{
        {" ".join(domains.checks(overload, values))}
        allowances[i] = {domains.allowance(overload, values) or 0};
      }} }}"""


@pytest.fixture(scope="module")
def in_c():
    source = "\n".join([PRELUDE, runtime.text("builtins.h"), *(function(*each) for each in enumerate(OVERLOADS))])
    declarations = "".join(f"void check{index}(void **, int, char *, double *);" for index in range(len(OVERLOADS)))
    ffi, library = build.load(build.cached_library(source, ("-O0", "-w")), declarations)

    def in_c(index, operands, flushed_sizes):
        verdicts, allowances = np.zeros(LANES, np.int8), np.zeros(LANES)
        outputs = ffi.from_buffer(verdicts), ffi.from_buffer("double[]", allowances)
        getattr(library, f"check{index}")([ffi.from_buffer(lanes) for lanes in operands], flushed_sizes, *outputs)
        return verdicts, allowances

    return in_c


def operands_for(overload):
    """Edge values, which in some lanes are zeros, or the neighbours of an earlier operand."""
    rng, operands = np.random.default_rng(1), []
    related = rng.random(LANES) < 0.5
    for scalar in overload.operands:
        lanes = np.where(
            rng.random(LANES) < 0.3, *(rng.choice(each(scalar), LANES) for each in (core_edges, all_edges))
        )
        if operands and scalar == overload.operands[0]:
            lanes = np.where(related, operands[0] + rng.integers(0, 2, LANES).astype(lanes.dtype), lanes)
        lanes[rng.random(LANES) < 0.1] = 0
        if scalar.is_float:  # a signalling NaN has a check of its own
            lanes[np.isnan(lanes.view(scalar.code))] = scalar.quiet_nan
        operands.append(lanes)
    return operands


@pytest.mark.parametrize("flushing", [False, True])
def test_the_host_agrees_with_the_catalog(in_c, flushing):
    capabilities = {"full-profile", *(f"{name}-denormals" for name in ("half", "float", "double") if not flushing)}
    drifted = []
    for index, overload in enumerate(OVERLOADS):
        rule, operands = rule_for(overload, frozenset(capabilities), ""), operands_for(overload)
        defined, allowed = rule.defined(operands), rule.allowances(operands)
        defined = np.ones(LANES, bool) if defined is None else defined
        verdicts, allowances = in_c(index, operands, (2 | 4 | 8) * flushing)
        judged = verdicts == DEFINED
        flaws = {
            "judges nothing": not judged.any(),
            "judges outside the domain": (judged & ~defined).any(),
            "blames the kernel inside the domain": ((verdicts == UNDEFINED) & defined).any(),
            "has another allowance": not np.allclose(
                allowances[judged], 0 if allowed is None else allowed[judged], 1e-6, 0
            ),
        }
        drifted += [f"{overload.key} {flaw}" for flaw, found in flaws.items() if found]
    assert {"clamp", "mix", "mad24", "bitfield_insert", "convert_int", "cross"} <= {each.name for each in OVERLOADS}
    assert drifted == []
