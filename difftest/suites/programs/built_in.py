"""Tells when a minimized program is no more than one call of a built-in, whose finding it then joins."""

import numpy as np

from difftest.model.finding import Failure, Signature
from difftest.model.types import Scalar
from difftest.spec.builtins import catalog
from difftest.suites.programs.operations import OPERATIONS
from difftest.suites.programs.recipe import Sample
from difftest.suites.programs.tree import Node

# What may surround the call: it fetches the operands, or stores the result.
_INERT = {"program", "function", "block", "declare", "assign", "index", "name", "resource", "query", "literal"}
_INERT |= {"compose", "swizzle", "reinterpret"}


def signature_of_call(sample: Sample, failure: Failure) -> Signature | None:
    """The signature that the `builtins` suite gives to the same wrong result."""
    calls = {node for node in sample.program.walk() if node.op not in _INERT and not node.wraps}
    if failure.kind != "wrong-result" or sample.route or len(calls) != 1:
        return None
    (call,) = calls
    if call.op == "convert":
        name = f"cast_{call.type.kind}" if call.text == "cast" else f"convert_{call.type.kind}{call.text}"
    elif call.op == "apply" and not OPERATIONS[call.text].symbol:
        name = call.text
    else:
        return None
    operand = call.args[0].type.scalar
    overloads = (one for one in catalog.overloads().values() if (one.name, one.subject) == (name, operand))
    if (overload := next(overloads, None)) is None:
        return None
    return Signature("builtins", overload.family or overload.name, failure.kind, _fault(sample, call, failure))


def _fault(sample: Sample, call: Node, failure: Failure) -> str:
    """As ref_c/builtins/screen_lane.h classes it, for a function with one right result."""
    result, mismatch = call.type.scalar, failure.mismatches[0]
    sign = 1 << result.bits - 1
    if result.is_float and mismatch.bits in (0, sign) and result.describe(mismatch.bits ^ sign) in mismatch.expected:
        return "zero_sign"
    faults = set()
    for node in sample.program.walk():
        if node.op in ("literal", "resource") and (scalar := _element(node)) and scalar.is_float:
            data = scalar.pack(node.value) if node.op == "literal" else sample.data.get(node.text, b"")
            sizes = abs(np.frombuffer(data, scalar.code))
            faults |= {"edge_case"} if not (np.isfinite(sizes) & (sizes > 0)).all() else set()
            faults |= {"denormal"} if (sizes < np.finfo(scalar.code).tiny).any() else set()
    return next((fault for fault in ("edge_case", "denormal") if fault in faults), "wrong")


def _element(node: Node) -> Scalar | None:
    return next((part.scalar for part in node.type.walk() if part.is_value), None)
