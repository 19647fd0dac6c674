"""Draws fences, and the calls that a whole work-group makes together."""

from collections.abc import Mapping

from difftest.spec import atomics
from difftest.suites.programs.collectives import BROADCAST, SUB_GROUP, WORK_GROUP, Collective
from difftest.suites.programs.generate.context import EXCLUSIVE, Claim, Context
from difftest.suites.programs.generate.pointers import Pointers
from difftest.suites.programs.operations import apply
from difftest.suites.programs.tree import UINT, VOID, Node, Type, address, block, index, literal, query, resource

_FENCES = ("", "read_mem_fence", "write_mem_fence", *(f"{order} fence" for order in atomics.ORDERS))


class Groups(Pointers):
    def fence(self, context: Context) -> Node:
        return Node(
            "fence", text=self.choose.among(("local", "global", "local global")), hints=self.choose.hint(_FENCES)
        )

    def work_group_function(self, context: Context) -> Node | None:
        return self._collective(context, WORK_GROUP)

    def sub_group_function(self, context: Context) -> Node | None:
        return self._collective(context, SUB_GROUP)

    def _collective(self, context: Context, table: Mapping[str, Collective]) -> Node | None:
        if not context.barriers:
            return None
        key = self.choose.among([key for key, row in table.items() if self.choose.has(row.requires)])
        row = table[key]
        if not row.kinds:
            return Node("collective", text=key)
        type_ = Type(self.choose.among([kind for kind in row.kinds if kind in self.kinds]))
        source = (self.any_position(context, True),) if key == BROADCAST else ()
        call = Node("collective", type_, (self.unknown(context, type_), *source), key)
        return self.declare(context, call, uniform=row.uniform)

    def asynchronous_copy(self, context: Context) -> Node | None:
        """Into a local array from an input or the group's slice of a buffer, or out of one into that slice."""
        arrays = [array for array in self.state.shared if array.type.parts[0].is_value and not array.type.scope]
        if not context.barriers or not (tiles := [array for array in arrays if array.type.space == "local"]):
            return None
        tile = self.choose.among(tiles)
        element = tile.type.parts[0]
        given = resource(element, f"in_{element.vector.name}", "input")
        others = [array for array in arrays if array.type.space == "global" and array.type.parts[0] == element]
        if not (others := others * 2 + [given] * self.state.admits(given)):
            return None
        other = self.choose.among(others)
        target, source = (other, tile) if other != given and self.choose.below(3) else (tile, other)
        claims = [Claim(target, EXCLUSIVE), *[Claim(source, "read")] * (source != given)]
        fits = all(claim.fits(self.state.claims) for claim in claims)
        before = None if fits else self.barrier(context, full=True)
        self.state.take(*claims)
        starts = {tile: literal(UINT, 0), other: query("base")}
        sizes = [query("size")]
        if self.choose.chance("strided copy"):
            stride = literal(UINT, self.choose.between(1, 3))
            sizes = [apply("/", query("size"), stride), stride]
        ends = (address(index(array, starts[array])) for array in (target, source))
        return block(before or block(), Node("async", VOID, (*ends, *sizes)))
