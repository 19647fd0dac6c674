"""Cuts a Sequence's calls down to those that one part of it depends on."""

from msgspec.structs import replace

from difftest.model.calls import GIVEN, Call, Ref, refs_in
from difftest.model.expectations import Compare, Element, Expectation, OfCall, Says
from difftest.suites.api.model import Label, Model


def _names_in(item: Call | Expectation) -> set[str]:
    if isinstance(item, Call):
        return {ref.name for value in item.args for ref in refs_in(value)} | {name for name, _ in item.made()}
    terms = (item.left, item.right) if isinstance(item, Compare) else ()
    names = {term.name if isinstance(term, Ref) else term.buffer for term in terms if isinstance(term, Ref | Element)}
    return names | ({item.buffer} if isinstance(item, Says) else set())


def _names_in_answer(call: Call) -> set[str]:
    return {ref.name for ref in refs_in(call.named["value"])} if "size_out" in call.named else set()


def focus(model: Model, part: str) -> None:
    """Keeps the part's calls and checks, and each earlier call that is linked to them through objects or arrays.

    What the others do cannot change a right answer, so the Case still passes on a sound driver.
    """
    checks = [(one, label) for one, label in model.expectations if isinstance(one, OfCall)]
    kept = {at for at, (_, label) in enumerate(model.calls) if label.part == part}
    kept |= {one.call for one, label in checks if label.part == part}
    earlier = [call for call, _ in model.calls[: max(kept, default=-1) + 1]]
    # Whether an argument is refused does not depend on the kernel's other arguments, though a launch does.
    refused = {earlier[at].function for at in kept if model.calls[at][1].invalid}
    launches = any("kernel" in call.named and "waits" in call.named for call in earlier)
    unused = set() if launches else refused & {"clSetKernelArg"}
    kept |= {at for at, call in enumerate(earlier) if call.function == "assume_within"}
    linked = {name for one, label in checks if label.part == part for name in _names_in(one)}
    links = {at: _names_in(call) - GIVEN.keys() for at, call in enumerate(earlier)}
    # A query changes nothing, and so is needed only for its answer.
    effects = {
        at: _names_in_answer(call) or links[at] for at, call in enumerate(earlier) if call.function not in unused
    }
    while more := {at for at in links if (links[at] - linked if at in kept else effects.get(at, set()) & linked)}:
        kept |= more
        linked.update(*(links[at] for at in more))
    places = {at: place for place, at in enumerate(sorted(kept))}
    model.calls = [model.calls[at] for at in places]
    expectations: list[tuple[Expectation, Label]] = [
        (replace(one, call=places[one.call]), label)
        for one, label in checks
        if one.call in kept and _names_in(one) <= linked | GIVEN.keys()
    ]
    model.expectations, model.arrays = expectations, [array for array in model.arrays if array.name in linked]
    if not any("program" in _names_in(item) for item, _ in (*model.calls, *expectations)):
        model.sources, model.options = {}, {}
