"""The source passes, with a compiler and no driver."""

import math

import pytest
from msgspec.structs import replace

from difftest.engine.reduce import Reducer, one_at_a_time
from difftest.engine.source import declarations, expressions, launches, observed, order, statements, text
from difftest.engine.source.syntax import parsed
from difftest.model.case import Buffer, Case
from difftest.model.commands import BufferArg, Launch, ValueArg
from difftest.model.finding import Failure
from difftest.model.program import Header, Route
from difftest.model.types import INT
from difftest.reference import clang
from difftest.reference.emulator import source
from difftest.triage.reduce import on_host

pytestmark = pytest.mark.skipif(bool(source.missing()), reason=source.missing())
CAPABILITIES = frozenset({"opencl-c-1.2", "full-profile", "int64", "float-denormals", "float-inf-nan"})
FAILS = Failure("wrong-result", "")
# A pass, the helpers and the body of a kernel, and what one of its edits makes of them.
EDITS = [
    (statements.removals, "", "int a = n * 2; o[0] = a; o[1] = 1;", "", "o[1] = 1;"),
    (statements.removals, "typedef int t; t f(t x) { return x; }", "o[0] = f(n); o[1] = 1;", "", "o[1] = 1;"),
    (statements.unwrappings, "", "if (n) o[0] = 1; else o[0] = 2;", "", "o[0] = 2;"),
    (statements.unwrappings, "", "for (int i = 0; i < n; i++) o[i] = 1;", "", "{ int i = 0; o[i] = 1; }"),
    (statements.unwrappings, "", "do o[0]++; while (n--);", "", "o[0]++;"),
    (statements.unwrappings, "", "switch (n) { case 0: o[0] = 1; case 1: o[1] = 2; break; }", "", "{ o[1] = 2; }"),
    (statements.braces, "", "if (n) { o[0] = 1; }", "", "if (n) o[0] = 1;"),
    (
        statements.inlinings,
        "int f(int n, int o) { int a = n + o; return a * 2; }",
        "o[0] = f(n, 3);",
        "",
        "int f_o = 3; int a = n + f_o; o[0] = (a * 2);",
    ),
    (expressions.hoistings, "", "o[0] = as_int(n + 1) * 3;", "", "o[0] = as_int(n + 1);"),
    (expressions.hoistings, "", "o[0] = as_int(n + 1) * 3;", "", "o[0] = as_int(n) * 3;"),
    (expressions.ones, "", "/* é */ o[0] = n;", "", "/* é */ o[0] = 1;"),
    (expressions.inlined_variables, "", "int a = n + 1; o[a] = a;", "", "o[(n + 1)] = (n + 1);"),
    (expressions.earlier_results, "", "int a = n + 1; int b = a * a; o[0] = b;", "", "int a = n + 1; o[0] = a;"),
    (
        declarations.helper_parameters,
        "int f(int a, int b, int c) { return b; }",
        "o[0] = f(1, 2, 3);",
        "int f(int b) { return b; }",
        "o[0] = f(2);",
    ),
    (declarations.declarators, "", "int a = 1, b = 2; o[0] = b;", "", "int b = 2; o[0] = b;"),
    (
        declarations.declarators,
        "struct s { int a; int b; };",
        "struct s v; v.b = 1;",
        "struct s { int b; };",
        "struct s v; v.b = 1;",
    ),
    (declarations.late_declarations, "", "int a; o[0] = 1; a = n; o[1] = a;", "", "o[0] = 1; int a = n; o[1] = a;"),
    (
        declarations.initializations,
        "",
        "int a, b = 1; local int c; o[0] = a + b + c;",
        "",
        "int a = 0, b = 1; local int c; o[0] = a + b + c;",
    ),
    (declarations.initializations, "", "uint2 a[2]; o[0] = a[n].x;", "", "uint2 a[2] = {0}; o[0] = a[n].x;"),
    (declarations.decorations, "", "const int a = n; o[0] = a;", "", "int a = n; o[0] = a;"),
    (declarations.plainer_types, "typedef short t;", "o[0] = (t)n;", "", "o[0] = (short)n;"),
    (declarations.plainer_types, "", "o[0] = (short)n;", "", "o[0] = (int)n;"),
]


def program(helpers, body):
    return f"{helpers}\nkernel void k(global int *o, int n) {{ {body} }}"


def tokens(code):
    return text.TOKEN.findall(code.encode())


def case_of(code):
    launch = Launch("k", (BufferArg("o"), ValueArg("int", INT.pack(5))), (8,), (4,))
    return Case(code, (Buffer("o", "int", 64),), (launch,))


@pytest.mark.parametrize(("offer", "helpers", "body", "new_helpers", "new_body"), EDITS)
def test_a_pass_offers_its_edit(offer, helpers, body, new_helpers, new_body):
    tree = parsed(program(helpers, body), "", CAPABILITIES)
    assert tokens(program(new_helpers, new_body)) in [tokens(text.swept(tree, [edit], "k")) for edit in offer(tree)]


def test_an_expression_becomes_the_value_that_it_had():
    case = case_of(program("float f(void) { return 0.5f; }", "o[get_global_id(0) + 1] = n * -3 * f();"))
    tree = parsed(case.source, "", CAPABILITIES)
    constant = observed.edits(tree, case, case.commands[0], lambda one: on_host(one, CAPABILITIES), varying=False)
    assert tokens(text.swept(tree, constant, "k")) == tokens(program("", "o[get_global_id(0) + 1] = (-7.5f);"))


def test_all_passes_together_leave_only_what_the_oracle_needs():
    header = Header("inc/h.h", "#define TWICE(x) ((x) * FACTOR)\nint unused(int a) { return a; }\n")
    body = "int total = 0;\r\nfor (int i = 0; i < n; i++) if (i & 1) total += rotate(TWICE(i), n);\r\no[0] = total;"
    start = replace(
        case_of('#include "h.h"' + program("", body)), options="-I inc -D FACTOR=2 -w", route=Route((header,))
    )

    def run(case):
        is_kept = case.commands and "rotate(" in case.source.replace(" ", "")
        return FAILS if is_kept and not clang.rejects(case.source, case.options, CAPABILITIES, case.route) else None

    reducer = Reducer(start, FAILS, one_at_a_time(run), math.inf, order.key)
    order.SourcePasses(CAPABILITIES, lambda _: None).reduce(reducer)
    best = reducer.best
    assert text.formatted(best.source).count("\n") == 3, best.source
    assert (best.options, best.route, best.buffers, launches.launch_of(best).global_size) == ("", Route(), (), (1,))
