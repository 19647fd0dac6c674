"""Edits that put the value that an expression had in its place. A host run of an instrumented program tells them."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from difftest.engine.source import expressions
from difftest.engine.source.syntax import Node, Tree
from difftest.engine.source.text import Change, Edit, applied
from difftest.model.case import Buffer, Case
from difftest.model.commands import BufferArg, Launch
from difftest.model.types import SCALARS, Scalar

type OnHost = Callable[[Case], Mapping[str, bytes] | None]  # the buffers after a run, unless it goes wrong

SEEN = "difftest_seen"
_SEVERAL = 2
_PARAMETER = f"global ulong *{SEEN}".encode()
# Each expression has two elements of the buffer: its first value, and how many it has had, up to `_SEVERAL`.
_NOTE = """{0} {seen}_{0}(global ulong *seen, {0} value) {{
  ulong bits = as_{1}(value);
  if (!seen[1]) seen[0] = bits;
  seen[1] = seen[1] < 2 && seen[0] == bits ? 1 : 2;
  return value;
}}
"""


def edits(tree: Tree, case: Case, launch: Launch, on_host: OnHost, *, varying: bool) -> Iterator[Edit]:
    """Those of expressions with one value or none, which keep the meaning, or else the first value of the others."""
    nodes = {
        node: scalar
        for node in expressions.values(tree)
        if (scalar := _scalar(node)) and node.kind not in expressions.LITERALS and not tree[node].startswith(b"CLK_")
    }
    seen = Buffer(SEEN, "ulong", 16 * len(nodes) + 16, b"\0")
    commands = (replace(launch, args=(*launch.args, BufferArg(SEEN))),)
    results = on_host(
        replace(case, source=_instrumented(tree, nodes), buffers=(*case.buffers, seen), commands=commands)
    )
    rows = np.frombuffer(results[SEEN], np.uint64).reshape(-1, 2).tolist() if results else []
    for (node, scalar), (bits, count) in zip(nodes.items(), rows, strict=False):
        if (count == _SEVERAL) == varying:
            yield [Change(node.start, node.end, _literal(scalar, bits))]


def _scalar(node: Node) -> Scalar | None:
    scalar = SCALARS.get(node.type.replace("unsigned ", "u"))
    return scalar if scalar and scalar.name != "half" else None


def _literal(scalar: Scalar, bits: int) -> bytes:
    """A small integer has no suffix or cast, which may change the expression's type. The oracle judges that."""
    value = scalar.value(bits)
    text = str(value) if not scalar.is_float and abs(value) < 1 << 31 else scalar.literal(bits)
    return (f"({text})" if text[0] == "-" else text).encode()


def _instrumented(tree: Tree, nodes: dict[Node, Scalar]) -> str:
    """Every function gets the buffer as a last parameter, and every expression passes through a call that notes it."""
    opening, closing = [], []
    for number, (node, scalar) in enumerate(nodes.items()):
        opening.append(Change(node.start, node.start, f"{SEEN}_{scalar.name}({SEEN} + {2 * number}, (".encode()))
        closing.append(Change(node.end, node.end, b"))"))
    functions = tree.root.of_kind("FunctionDecl")
    for function in functions:
        if parameters := function.of_kind("ParmVarDecl"):
            closing.append(Change(parameters[-1].end, parameters[-1].end, b", " + _PARAMETER))
        else:
            start = tree.text.index(b"(", tree.text.index(function.name.encode(), function.start)) + 1
            closing.append(Change(start, tree.text.index(b")", start), _PARAMETER))
    for call in {use.parent: None for function in functions for use in function.uses if use.parent}:
        closing.append(Change(call.end - 1, call.end - 1, b", " * (len(call.children) > 1) + SEEN.encode()))
    notes = "".join(_NOTE.format(one.name, one.unsigned.name, seen=SEEN) for one in dict.fromkeys(nodes.values()))
    pragma = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" * (SCALARS["double"] in nodes.values())
    return pragma + notes + applied(tree, [closing + opening])
