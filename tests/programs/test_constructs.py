"""Each construct is drawn, a miscompilation of it is found, and the reducer can take a program down to it."""

import functools
import math
import re

import pytest
from msgspec.structs import replace

from difftest.engine.context import Context
from difftest.engine.reduce import Reducer, one_at_a_time
from difftest.model.finding import Failure
from difftest.suites.programs import shapes
from difftest.suites.programs.emit import opencl
from difftest.suites.programs.generate.policy import NEEDS
from difftest.suites.programs.hints import OPENCL_C_2
from difftest.suites.programs.passes import order
from difftest.suites.programs.recipe import LARGE_GROUP
from difftest.suites.programs.run import results
from difftest.suites.programs.tree import UINT, block, declare, literal, name
from difftest.suites.programs.worker import RunOptions
from tests.programs.constructs import CONSTRUCTS

TRIES = 8  # programs for each fault, as not every use of a construct reaches a result
WRONG = Failure("wrong-result", "")


@pytest.fixture(scope="module")
def having(device, samples):
    """For each construct that the device has, the samples that use it, the plainest first."""
    plain = (replace(sample, program=without_long_name(sample.program)) for sample in samples)
    texts = sorted(((opencl.source([one]), one) for one in plain), key=lambda pair: risk(*pair))
    capabilities = device.capabilities | {OPENCL_C_2}
    return {
        key: [sample for text, sample in texts if has(text, construct)]
        for key, construct in CONSTRUCTS.items()
        if capabilities.issuperset(filter(None, NEEDS.get(construct.feature, ())))
    }


def has(text, construct):
    return all(re.search(pattern, text, re.MULTILINE) for pattern in (construct.beside, construct.pattern))


def risk(text, sample):
    """Of meeting a bug of the driver's own, which takes time."""
    return sample.geometry.size > LARGE_GROUP, "barrier" in text, len(text)


def without_long_name(program):
    """PoCL cannot launch a kernel that has one."""
    *helpers, kernel = program.args
    return program.having(*helpers, replace(kernel, hints=tuple(hint for hint in kernel.hints if hint != "long name")))


def marked(sample, key):
    *helpers, kernel = sample.program.args
    marker = declare(name(UINT, f"fault_{list(CONSTRUCTS).index(key)}"), literal(UINT, 0))
    kernel = kernel.having(kernel.args[0], block(marker, kernel.args[1]))
    return replace(sample, program=sample.program.having(*helpers, kernel))


def outcomes(worker, samples):
    """The kind of each one's failure, or None."""
    keys = sorted(samples, key=lambda key: samples[key].options)  # so that they share builds
    done = results(Context(worker, math.inf), "programs/mixed", [samples[key] for key in keys], RunOptions(inputs=3))
    return {key: result.failure and result.failure.kind for key, result in zip(keys, done, strict=True)}


@pytest.mark.slow
def test_each_construct_occurs_with_its_trait(having):
    def occurs(key):
        return any(CONSTRUCTS[key].trait in shapes.traits(sample) for sample in having[key])

    assert [key for key in having if not occurs(key)] == []


@pytest.mark.slow
def test_a_planted_fault_in_each_construct_is_found(having, worker, plant):
    rules = [f"{construct.pattern}\t{construct.fault}" for construct in CONSTRUCTS.values()]
    plant("constructs", rules="\n".join(rules))
    missed = set(having)
    for attempt in range(TRIES):
        tried = {key: having[key][attempt] for key in sorted(missed) if attempt < len(having[key])}
        planted = outcomes(worker, {key: marked(sample, key) for key, sample in tried.items()})
        # The driver has bugs of its own.
        plain = outcomes(worker, {key: tried[key] for key in tried if planted[key] in ("wrong-result", "crash")})
        missed -= {key for key, failure in plain.items() if failure is None}
    assert sorted(missed) == []


def test_the_reducer_removes_all_but_the_construct_that_a_failure_needs(having):
    admit, lines = functools.partial(order.admit, keep_shape=False), {}
    for trait, key in {CONSTRUCTS[key].trait: key for key in having}.items():
        start = next(sample for sample in having[key] if trait in shapes.traits(sample))
        oracle = one_at_a_time(lambda sample, trait=trait: WRONG if trait in shapes.traits(sample) else None)
        best = Reducer(start, WRONG, oracle, math.inf, order.key, admit).reduce(order.thorough(start))
        lines[trait] = opencl.source([best]).count("\n")
    assert {trait: count for trait, count in lines.items() if count > 10} == {}
