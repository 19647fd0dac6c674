"""Small programs whose behaviour is known without running them."""

import re
from pathlib import Path

from difftest.suites.programs.operations import apply
from difftest.suites.programs.recipe import Geometry, Sample
from difftest.suites.programs.reference import References, as_case
from difftest.suites.programs.tree import (
    UINT,
    VOID,
    Node,
    Type,
    assign,
    block,
    declare,
    index,
    literal,
    name,
    query,
    resource,
)

LID, SIZE = query("lid"), query("size")
TILE = resource(UINT, "tile", "tile")
BARRIER = Node("barrier", text="local")
COUNTER = name(UINT, "i1")


def number(value):
    return literal(UINT, value)


def store(value, position=None):
    return assign(index(resource(value.type, "out", "output"), position or query("gid")), value)


def loop(bound, *body):
    step = assign(COUNTER, apply("+", COUNTER, number(1)))
    return Node("for", VOID, (declare(COUNTER, number(0)), apply("<", COUNTER, bound), step, block(*body)))


def kernel(*statements, local=(4,), groups=(2,)):
    function = Node("function", VOID, (block(), block(*statements)), "main")
    return Sample(Node("program", VOID, (function,)), Geometry(local, groups))


def run_of(sample, folder):
    with References([sample.program], folder) as references:
        return references.run(sample)


def case_of(sample, folder):
    return as_case(sample, run_of(sample, folder))


def caught_signals():
    return re.findall(r"SigCgt:.*", Path("/proc/self/status").read_text())


FILL = assign(index(TILE, LID), query("gid"))
READ_NEXT = store(index(TILE, apply("%", apply("+", LID, number(1)), SIZE)))
EXCHANGE = kernel(FILL, BARRIER, READ_NEXT)
# A swizzle is printed as it stands, so this lane lies outside its vector.
OVERREAD = kernel(store(Node("swizzle", UINT, (literal(Type("uint", 2), 1),), "sf")))
