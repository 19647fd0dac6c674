"""Random programs by each route into the compiler, and how their findings are filed."""

import itertools
import math
import random
import time

import pytest
from msgspec.structs import replace

from difftest.engine.context import Context
from difftest.engine.routes import ROUTES, why_not
from difftest.model.finding import Signature
from difftest.model.work import Job, Request
from difftest.suites.builtins.generate.forms import CYCLE
from difftest.suites.programs.batches import Learnt, Planner
from difftest.suites.programs.operations import apply
from difftest.suites.programs.recipe import Recipe
from difftest.suites.programs.run import results, simplest_route
from difftest.suites.programs.signature import suspect_of
from difftest.suites.programs.worker import RunOptions
from tests.programs.kernels import LID, kernel, number, store
from tests.suites import Suite

suite = Suite("programs")
ROTATION = kernel(store(apply("rotate", LID, number(1))))
# Route: the fault's call and text, and the plainest route that it strikes.
FAULTS = {
    "linked": ("link", "", "linked"),
    "library": ("link", "-create-library", "library"),
    "inline": ("source", "#include", "linked"),
    "include": ("build", "-I", "include"),
    "quoted-include": ("build", '"', "quoted-include"),
    "spaced-include": ("build", "my headers", "spaced-include"),
    "macros": ("build", "EMPTY= ", "macros"),
    "spaced-options": ("build", "-D  ", "spaced-options"),
    "many-options": ("build", "MACRO_200", "many-options"),
    "binary": ("binary", "", "binary"),
    "linked-binary": ("binary", "", "binary"),
    "cache": ("warm", "", "cache"),
    "changed-header": ("stale", "", "changed-header"),
    "changed-macro": ("stale", "", "changed-macro"),
    "spirv": ("il", "", "spirv"),
    "optimised-spirv": ("il", "", "spirv"),
    "specialized-spirv": ("constants", "", "specialized-spirv"),
}


def failure_of(worker, sample):
    return next(results(Context(worker, math.inf), "t", [sample], RunOptions())).failure


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.sampled(6)
def test_a_fault_in_a_route_is_found_and_filed_under_the_plainest_that_shows_it(worker, device, plant, route):
    if why := why_not(route, device):
        pytest.skip(why)
    call, text, plainest = FAULTS[route]
    plant("routes", call=call, when=text)
    sample = replace(ROTATION, route=route)
    failure = failure_of(worker, sample)
    if failure.kind == "build-error" and "not found" in failure.summary:
        plainest = "quoted-include"  # PoCL 3.1 has this fault of its own
    assert simplest_route(Context(worker, math.inf), "t", sample, failure, math.inf).route == plainest


def test_every_route_gets_its_turn(worker, device):
    job = Job(tuple(target for target in suite.targets(device, Request()) if not target.skip), seed=1)
    planner = Planner(job, Context(worker, time.monotonic() + 3600), Learnt(), random.Random(1))
    taken = {batch.route for batch in itertools.islice(planner.batches(), 50)}
    assert taken == {"", *(name for name in ROUTES if not why_not(name, device))}


@pytest.mark.slow
def test_a_finding_says_which_routes_fail(worker, device, plant):
    plant("routes", call="link")
    targets = tuple(target for target in suite.targets(device, Request()) if target.name == "programs/linked")
    (found,) = suite.explore(Job(targets, seed=2, seconds=0), worker).suspects
    assert found.title == "wrong code for a random program, when its units are compiled and linked"
    small = suite.minimize(found, worker, time.monotonic() + 3600)
    assert small.signature.operation == "program, linked"
    assert dict(small.facts)["Routes"].startswith("Fails: linked. Passes: source, binary")


@pytest.mark.slow
def test_a_program_that_is_one_built_in_joins_that_built_ins_finding(worker, device, plant):
    plant("compiler", prelude="#undef rotate\n#define rotate(x, n) (x)")
    builtins = Suite("builtins")
    targets = tuple(one for one in builtins.targets(device, Request()) if one.name == "builtins/rotate/uint")
    (direct,) = builtins.explore(Job(targets, seed=1, seconds=0), worker).suspects
    found = suspect_of(Recipe(ROTATION, 3, 0), failure_of(worker, ROTATION), "programs/mixed", worker)
    assert suite.minimize(found, worker, math.inf).signature == direct.signature


def test_a_route_that_breaks_every_built_in_is_one_finding(worker, device, plant):
    plant("routes", call="binary")
    builtins, names = Suite("builtins"), ("builtins/rotate/uint", "builtins/mul_hi/uint")
    targets = tuple(one for one in builtins.targets(device, Request()) if one.name in names)
    visits = range(1 + CYCLE.index("route"), 1 + 3 * len(CYCLE), len(CYCLE))
    reports = (builtins.explore(Job(targets, seed=1, visit=visit, seconds=0), worker) for visit in visits)
    suspects = next(report.suspects for report in reports if report.suspects)
    assert {(one.signature, one.variant) for one in suspects} == {
        (Signature("builtins", "copy", "wrong-result", "wrong"), "the route binary")
    }
