"""Asks a query, and holds the answer against the model."""

from typing import Literal

from difftest.model.calls import Ref, Text, Value
from difftest.model.expectations import Element, Relation, Says, Term
from difftest.model.types import ScalarName
from difftest.spec.api.functions import FUNCTIONS
from difftest.spec.api.queries import QUERIES, Query
from difftest.suites.api.model import ACTUAL, Answer, Label, Model, Thing

ROOM = 1 << 15  # bytes for an answer whose size is not known
_ELEMENTS: dict[str, ScalarName] = {"uint": "uint", "int": "int", "text": "char"}  # any other is of 64 bits
_BREACHES = {"==": "not", "<=": "above", ">=": "below", "has": "which lacks a bit of"}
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
    title: str = "",
    **others: Value,
) -> Element | None:
    """Gives the first element of what the driver says, or None if the device is too old or the query is left out.

    An answer that is an Element needs a `title`, which says what that holds.
    """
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
            says = Says(len(model.calls) - 1, value.name, text, how if answer else "contains", rule)
            model.expect(says, title or f"{name} {'is a wrong text' if answer else 'is not terminated'}")
        wrong_size = f"{name} has {ACTUAL} bytes, not {exact}"
        model.compare(Element(size.name), "==", exact, f"The size of the answer to {name} is returned.", wrong_size)
        for index, term in enumerate(answer if isinstance(answer, tuple) else (answer,)):
            if not isinstance(term, Text | None):
                model.compare(Element(value.name, index), relation, term, rule, title or _title(query, relation, term))
    return Element(value.name)


def _title(query: Query, relation: Relation, term: Term) -> str:
    """It holds no address, since those differ from run to run."""
    if query.type == "list":
        return f"{query.name} has a wrong item"
    if query.type == "handle":
        return f"{query.name} is {'not NULL' if term == 0 else 'a wrong handle or pointer'}"
    return f"{query.name} is {ACTUAL}, {_BREACHES[relation]} {term}"


def ask_all(model: Model, thing: Thing) -> None:
    for name, answer in thing.answers.items():
        ask(model, thing.ref, name, answer)
    if thing.kind in _COUNTS:
        rule = "An object has at least the references that the application holds."
        ask(model, thing.ref, _COUNTS[thing.kind], model.references(thing, shared=True), ">=", rule=rule)


def query_object(model: Model) -> None:
    if things := model.held(*_COUNTS):
        ask_all(model, model.pick(*reversed(things)))
