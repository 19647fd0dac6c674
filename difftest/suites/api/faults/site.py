"""What a fault is, and what it may know of the call that it changes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from difftest.model.calls import Call, Ref, Value, refs_in
from difftest.spec.api.constants import value_of
from difftest.suites.api.actions.contexts import make_context
from difftest.suites.api.model import Model, Thing

Changes = Mapping[str, Value]  # of arguments, by parameter


class Site:
    """A valid call that is about to be made."""

    def __init__(self, model: Model, call: Call) -> None:
        self.model, self.function, self.args = model, call.function, call.named

    def thing(self, parameter: str) -> Thing:
        return self.model.things[refs_in(self.args[parameter])[0].name]

    def number(self, parameter: str) -> int:
        value = self.args[parameter]
        assert isinstance(value, int | str)
        return value_of(value)

    def first(self, *parameters: str) -> str:
        """The first of these that the function has."""
        return next(name for name in parameters if name in self.args)

    def spare(self, make: Callable[[Model], Thing], *, elsewhere: bool = False) -> Ref:
        """A new object that no step will use. With `elsewhere`, it is of another context."""
        model, context = self.model, self.model.context
        if elsewhere:
            model.context = make_context(model)
        thing, model.context = make(model), context
        thing.kind = "spare"
        return thing.ref

    def past(self, query: str) -> int:
        """One more than a limit of the device."""
        limit = self.model.numbers[query]
        self.model.assume(query, 0, limit)
        return limit + 1


class Fault(NamedTuple):
    """`change` may be a function, which gives None for a call that does not suit it."""

    name: str  # or "FAMILY: DETAIL". A driver would check a family in one place, so all its failures are one finding.
    functions: str  # a regular expression for their names, whole or without `cl`, `clEnqueue` or `clCommand…KHR`
    change: Changes | Callable[[Site], Changes | None]
    codes: str  # any of which is right, without `CL_`
    needs: tuple[str, ...] = ()

    @property
    def family(self) -> str:
        return self.name.partition(": ")[0]

    @property
    def detail(self) -> str:
        return self.name.rpartition(": ")[2]
