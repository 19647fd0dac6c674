"""Prints a result as a litmus log, followed by the verdict."""

from collections.abc import Iterator
from typing import Any

import msgspec

from difftest.model.device import Device
from difftest.suites.litmus.emit.harness import UNWRITTEN
from difftest.suites.litmus.recipe import Subject
from difftest.suites.litmus.run import LitmusResult

SHOWN_OUTCOMES = 8
_KINDS = {"exists": "Allowed", "~exists": "Forbidden", "forall": "Required"}  # what the condition claims
_DIALECTS = {"atomic": "atomics", "volatile": "volatile, with C11 fences", "legacy": "volatile, with mem_fence"}


def model_text(subject: Subject) -> str:
    test, named = subject.test, len(subject.test.condition.labels)
    states = sorted({outcome[:named] for outcome in subject.model.allowed}, key=lambda state: state[::-1])
    lines = [f"Test {test.name} {_KINDS[test.condition.quantifier]}", f"States {len(states)}"]
    return "\n".join([*lines, *map(test.describe, states), f"Condition {test.condition.text}", _model_line(subject)])


def text(result: LitmusResult, device: Device) -> str:
    if not result.instances:
        return "\n".join([f"Test {result.subject.test.name} skipped", _model_line(result.subject), *_verdict(result)])
    return "\n".join(
        [*_histogram(result), *_setting(result, device), "", _model_line(result.subject), *_verdict(result)]
    )


def as_json(result: LitmusResult) -> dict[str, Any]:
    subject = result.subject
    summary = {
        "name": subject.test.name,
        "allowed": subject.allowed,
        "racy": subject.model.racy,
        "positive": result.positive,
        "negative": result.instances - result.positive,
        "seconds": result.seen.seconds,
    }
    if result.instances or result.skipped:
        summary |= {
            "verdict": verdict(result),
            "reason": result.skipped or result.excuse,
            "histogram": {result.state_text(state): count for state, count in result.states().items()},
            "forbidden": {subject.test.describe(outcome): count for outcome, count in result.forbidden.items()},
            "settings": msgspec.structs.asdict(result.seen.best),
            "twin": {"hits": result.seen.twin_hits, "instances": result.seen.twin_instances},
        }
    return summary


def verdict(result: LitmusResult) -> str:
    if result.suspects:
        return "bug"
    if not result.instances:
        return "skipped"
    if result.excuse:
        return "observation"
    return "no evidence" if result.subject.expects_none and not result.seen.twin_hits else "ok"


def _histogram(result: LitmusResult) -> Iterator[str]:
    test, states = result.subject.test, result.states()
    positive, negative = result.positive, result.instances - result.positive
    validated = {"exists": positive > 0, "~exists": positive == 0, "forall": negative == 0}[test.condition.quantifier]
    frequency = "Never" if not positive else "Sometimes" if negative else "Always"
    width = len(str(max(states.values())))
    yield f"Test {test.name} {_KINDS[test.condition.quantifier]}"
    yield f"Histogram ({len(states)} states)"
    for state, count in states.items():
        yield f"{count:<{width}} {'*' if test.seeks(state) else ':'}>{result.state_text(state)}"
    yield from ("Ok" if validated else "No", "", "Witnesses", f"Positive: {positive}, Negative: {negative}")
    yield f"Condition {test.condition.text} is {'' if validated else 'NOT '}validated"
    yield f"Observation {test.name} {frequency} {positive} {negative}"
    yield f"Time {test.name} {result.seen.seconds:.2f}"


def _setting(result: LitmusResult, device: Device) -> Iterator[str]:
    yield "\n  -- device info --"
    for label, value in {
        "DEVICE_NAME": device.name,
        "DEVICE_VENDOR": device.vendor,
        "DEVICE_VERSION": device.version,
        "DRIVER_VERSION": device.driver_version,
        "DEVICE_MAX_COMPUTE_UNITS": device.compute_units,
        "DEVICE_MAX_CLOCK_FREQUENCY": device.max_clock_frequency,
        "DEVICE_GLOBAL_MEM_SIZE": device.global_mem_size,
        "DEVICE_LOCAL_MEM_SIZE": device.local_mem_size,
    }.items():
        yield f"{label + ':':<28}{value}"
    best = result.seen.best
    yield "\nParameters"
    for label, value in {
        "instances_per_launch": result.instances // result.seen.launches,
        "launches": result.seen.launches,
        "accesses": _DIALECTS[result.dialect],
        "memory_stress": f"up to {best.stress} accesses" if best.stress else "false",
        "bank_conflicts": "true" if best.conflicts else "false",
        "random_threads": "true" if best.shuffle else "false",
        "start_barrier": f"up to {best.spins} polls" if best.spins else "false",
    }.items():
        yield f"/* {label}: {value} */"


def _model_line(subject: Subject) -> str:
    test, model = subject.test, subject.model
    status = "allowed" if subject.allowed else "forbidden"
    if not subject.allowed and any(map(test.satisfies, model.tolerated)):
        status += " by the formal model, but the specification's text leaves it open"
    if test.condition.quantifier == "forall":
        status += "; " + ("others are too" if any(map(test.seeks, model.allowed)) else "no other is")
    safety = f"Its behaviour is undefined: {model.undefined}." if model.undefined else "It is race-free."
    return f"Model {test.name}: the condition's outcome is {status}. {safety}"


def _verdict(result: LitmusResult) -> Iterator[str]:
    seen, test = result.seen, result.subject.test
    twin = f"its weakened twin ({result.twin_change}) showed it {seen.twin_hits} times in {seen.twin_instances}"
    if not seen.twin_instances:
        twin = "no weakened twin could show it"
    unseen = result.subject.expects_none and not any(map(test.seeks, seen.histogram))
    power = f". The forbidden outcome never showed, and {twin}" if unseen else ""
    details = {
        "bug": result.suspects[0].title if result.suspects else "",
        "skipped": result.skipped,
        "observation": f"nothing here can be a finding, because {result.excuse}{power}",
        "no evidence": f"the forbidden outcome never showed, but {twin}",
        "ok": f"the memory model allows every outcome seen{power}",
    }
    yield f"Verdict {test.name}: {verdict(result)}: {details[verdict(result)]}."
    for outcome, count in list(result.forbidden.items())[:SHOWN_OUTCOMES]:
        yield f"  {count} outside the model: {test.describe(outcome)}" + " (never written)" * (UNWRITTEN in outcome)
