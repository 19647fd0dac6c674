"""Domains and tolerances mean the same when NumPy evaluates them and when they are printed as C for the host."""

import math

import numpy as np
import pytest

from difftest.inputs.edges import all_edges, core_edges
from difftest.reference import build
from difftest.reference.emulator import domains, lanewise, runtime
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
    for overload in catalog.overloads().values()
    if (overload.precondition or overload.domain or overload.allowance or overload.composite)
    and (overload.ulps != math.inf or overload.results[0].pinned)
    and overload.call[:1] in ("", "c")
    and "_rt" not in overload.name
]


def function(index, rule):
    kinds = rule.overload.operands
    lanes = [f"((cl_{scalar.name} *)operands[{at}])[i]" for at, scalar in enumerate(kinds)]
    return f"""void check{index}(void **operands, char *verdicts, double *allowances) {{
      for (int i = 0; i < {LANES}; i++) {{
        {" ".join(lanewise.checks(rule, lanes))}
        allowances[i] = {domains.as_c(rule.allowance, kinds, lanes) if rule.allowance else 0};
      }} }}"""


def compiled(rules):
    source = "\n".join([PRELUDE, runtime.text("builtins.h"), *(function(*each) for each in enumerate(rules))])
    declarations = "".join(f"void check{index}(void **, char *, double *);" for index in range(len(rules)))
    ffi, library = build.load(build.cached_library(source, ("-O0", "-w")), declarations)

    def in_c(index, operands):
        verdicts, allowances = np.zeros(LANES, np.int8), np.zeros(LANES)
        outputs = ffi.from_buffer(verdicts), ffi.from_buffer("double[]", allowances)
        getattr(library, f"check{index}")([ffi.from_buffer(lanes) for lanes in operands], *outputs)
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
        operands.append(lanes)
    return operands


@pytest.mark.parametrize("flushing", [False, True])
def test_the_host_agrees_with_the_catalog(flushing):
    capabilities = {"full-profile", *(f"{name}-denormals" for name in ("half", "float", "double") if not flushing)}
    rules = [rule_for(overload, frozenset(capabilities), "") for overload in OVERLOADS]
    in_c, drifted = compiled(rules), []
    for index, rule in enumerate(rules):
        overload, operands = rule.overload, operands_for(rule.overload)
        masks = [rule.defined(operands, result) for result in range(len(overload.results))]
        defined = np.logical_and.reduce([np.ones(LANES, bool) if mask is None else mask for mask in masks])
        allowed = rule.allowances(operands)
        verdicts, allowances = in_c(index, operands)
        judged = verdicts == DEFINED
        flaws = {
            "judges nothing": not judged.any(),
            "judges outside the domain": (judged & ~defined).any(),
            "leaves open what is in the domain": (defined & ~judged).any() and not overload.may_flush,
            "blames the kernel inside the domain": ((verdicts == UNDEFINED) & defined).any(),
            "has another allowance": not np.allclose(
                allowances[judged], 0 if allowed is None else allowed[judged], 1e-6, 0
            ),
        }
        drifted += [f"{overload.key} {flaw}" for flaw, found in flaws.items() if found]
    assert {"clamp", "mix", "mad24", "bitfield_insert", "convert_int", "cross"} <= {each.name for each in OVERLOADS}
    assert drifted == []
