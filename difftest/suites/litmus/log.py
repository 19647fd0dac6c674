"""Prints a study as a litmus log, followed by the verdict."""

from collections.abc import Iterator
from typing import Any

import msgspec

from difftest.model.device import Device
from difftest.suites.litmus.emit.harness import UNWRITTEN
from difftest.suites.litmus.run import LitmusResult, Subject

SHOWN_OUTCOMES = 8
_KINDS = {"exists": "Allowed", "~exists": "Forbidden", "forall": "Required"}  # what the condition claims
_DIALECTS = {"atomic": "atomics", "volatile": "volatile, with C11 fences", "legacy": "volatile, with mem_fence"}


def model_text(subject: Subject) -> str:
    test, named = subject.test, len(subject.test.condition.labels)
    states = sorted({outcome[:named] for outcome in subject.model.allowed}, key=lambda state: state[::-1])
    lines = [f"Test {test.name} {_KINDS[test.condition.quantifier]}", f"States {len(states)}"]
    return "\n".join([*lines, *map(test.describe, states), f"Condition {test.condition.text}", _model_line(subject)])


def text(study: LitmusResult, device: Device) -> str:
    if not study.instances:
        return "\n".join([f"Test {study.subject.test.name} skipped", _model_line(study.subject), *_verdict(study)])
    return "\n".join([*_histogram(study), *_setting(study, device), "", _model_line(study.subject), *_verdict(study)])


def as_json(study: LitmusResult) -> dict[str, Any]:
    subject = study.subject
    summary = {
        "name": subject.test.name,
        "allowed": subject.allowed,
        "racy": subject.model.racy,
        "positive": study.positive,
        "negative": study.instances - study.positive,
        "seconds": study.seen.seconds,
    }
    if study.instances or study.skipped:
        summary |= {
            "verdict": verdict(study),
            "reason": study.skipped or study.excuse,
            "histogram": {study.state_text(state): count for state, count in study.states().items()},
            "forbidden": {subject.test.describe(outcome): count for outcome, count in study.forbidden.items()},
            "settings": msgspec.structs.asdict(study.seen.best),
            "twin": {"hits": study.seen.twin_hits, "instances": study.seen.twin_instances},
        }
    return summary


def verdict(study: LitmusResult) -> str:
    if study.suspects:
        return "bug"
    if not study.instances:
        return "skipped"
    if study.excuse:
        return "observation"
    return "no evidence" if study.subject.expects_none and not study.seen.twin_hits else "ok"


def _histogram(study: LitmusResult) -> Iterator[str]:
    test, states = study.subject.test, study.states()
    positive, negative = study.positive, study.instances - study.positive
    validated = {"exists": positive > 0, "~exists": positive == 0, "forall": negative == 0}[test.condition.quantifier]
    frequency = "Never" if not positive else "Sometimes" if negative else "Always"
    width = len(str(max(states.values())))
    yield f"Test {test.name} {_KINDS[test.condition.quantifier]}"
    yield f"Histogram ({len(states)} states)"
    for state, count in states.items():
        yield f"{count:<{width}} {'*' if test.seeks(state) else ':'}>{study.state_text(state)}"
    yield from ("Ok" if validated else "No", "", "Witnesses", f"Positive: {positive}, Negative: {negative}")
    yield f"Condition {test.condition.text} is {'' if validated else 'NOT '}validated"
    yield f"Observation {test.name} {frequency} {positive} {negative}"
    yield f"Time {test.name} {study.seen.seconds:.2f}"


def _setting(study: LitmusResult, device: Device) -> Iterator[str]:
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
    best = study.seen.best
    yield "\nParameters"
    for label, value in {
        "instances_per_launch": study.instances // study.seen.launches,
        "launches": study.seen.launches,
        "accesses": _DIALECTS[study.dialect],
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


def _verdict(study: LitmusResult) -> Iterator[str]:
    seen, test = study.seen, study.subject.test
    twin = f"its weakened twin ({study.twin_change}) showed it {seen.twin_hits} times in {seen.twin_instances}"
    if not seen.twin_instances:
        twin = "no weakened twin could show it"
    unseen = study.subject.expects_none and not any(map(test.seeks, seen.histogram))
    power = f". The forbidden outcome never showed, and {twin}" if unseen else ""
    details = {
        "bug": study.suspects[0].title if study.suspects else "",
        "skipped": study.skipped,
        "observation": f"nothing here can be a finding, because {study.excuse}{power}",
        "no evidence": f"the forbidden outcome never showed, but {twin}",
        "ok": f"the memory model allows every outcome seen{power}",
    }
    yield f"Verdict {test.name}: {verdict(study)}: {details[verdict(study)]}."
    for outcome, count in list(study.forbidden.items())[:SHOWN_OUTCOMES]:
        yield f"  {count} outside the model: {test.describe(outcome)}" + " (never written)" * (UNWRITTEN in outcome)
