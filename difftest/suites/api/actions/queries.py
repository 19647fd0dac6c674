"""Asks a query, and holds the answer against the model."""

from typing import Literal

from difftest.model.calls import Ref, Text, Value
from difftest.model.expectations import Element, Relation, Says
from difftest.model.types import ScalarName
from difftest.spec.api.functions import FUNCTIONS
from difftest.spec.api.queries import QUERIES
from difftest.suites.api.model import Answer, Label, Model, Thing

ROOM = 1 << 15  # bytes for an answer whose size is not known
_ELEMENTS: dict[str, ScalarName] = {"uint": "uint", "int": "int", "text": "char"}  # any other is of 64 bits
_COUNTS = {name.split("_")[1].lower(): name for name in QUERIES if name.endswith("_REFERENCE_COUNT")}
_COUNTS |= {
    "buffer": _COUNTS["mem"],
    "image": _COUNTS["mem"],
    "command_buffer": "CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR",
}


def ask(
    model: Model,
    subject: Ref,
    name: str,
    answer: Answer = None,
    relation: Relation = "==",
    *,
    how: Literal["is", "starts with", "contains"] = "is",
    rule: str = "",
    **others: Value,
) -> Element | None:
    """Gives the first element of what the driver says, or None if the device is too old or the query is left out."""
    query, rule = QUERIES[name], rule or f"{name} gives what the specification's table says of it."
    if name in model.without or not model.uses(f"opencl-{query.since}"):
        return None
    parameters = FUNCTIONS[query.function].parameters
    others = {next(iter(parameters)): subject} | others
    if "device" in parameters and "device" not in others:
        others["device"] = model.context.notes["devices"][0]
    exact = len(answer.text) + 1 if isinstance(answer, Text) and how == "is" else query.size or None
    exact = 8 * len(answer) if isinstance(answer, tuple) else exact
    room, element = query.size or (ROOM if exact is None else exact + 256), _ELEMENTS.get(query.type, "ulong")
    with model.about(Label(name, name)):
        width = {"char": 1, "ulong": 8}.get(element, 4)
        value, size = model.array(name[3:].lower(), element, room // width), model.array("answer_size", "ulong", 1)
        model.call(query.function, name=name, size=room, value=value, size_out=size, **others)
        if query.type == "text":
            text = answer.text if isinstance(answer, Text) else ""
            model.expect(Says(len(model.calls) - 1, value.name, text, how if answer else "contains", rule))
        model.compare(Element(size.name), "==", exact, f"The size of the answer to {name} is returned.")
        for index, term in enumerate(answer if isinstance(answer, tuple) else (answer,)):
            if not isinstance(term, Text):
                model.compare(Element(value.name, index), relation, term, rule)
    return Element(value.name)


def ask_all(model: Model, thing: Thing) -> None:
    for name, answer in thing.answers.items():
        ask(model, thing.ref, name, answer)
    if thing.kind in _COUNTS:
        rule = "An object has at least the references that the application holds."
        ask(model, thing.ref, _COUNTS[thing.kind], model.references(thing, shared=True), ">=", rule=rule)


def query_object(model: Model) -> None:
    if things := model.held(*_COUNTS):
        ask_all(model, model.pick(*reversed(things)))
