"""The order in which the source passes are tried, and which of their candidates count as simpler."""

import functools
import math
import re
import zlib
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from difftest.engine.reduce import Pass, Reducer, Sweep, in_shorter_runs, runs_of
from difftest.engine.source import declarations, expressions, launches, observed, statements, text
from difftest.engine.source.syntax import Tree, parsed
from difftest.engine.source.text import Edit
from difftest.model.case import POISON, Case
from difftest.model.commands import LocalArg, ValueArg
from difftest.model.program import FROM_SOURCE

type Offer = Callable[[Case], list[Edit]]

_PREPROCESSOR_OPTION = re.compile(r'(?:^| )-[DI] ?(?:"[^"]*"|\S+)')
_PLAIN_TYPES = (b"int", b"uint", b"float")


def key(case: Case) -> int:
    """Blind to spacing, and to the expectations, which the oracle makes."""
    parts = (text.TOKEN.findall(case.source.encode()), case.options, case.buffers, case.commands, case.route)
    return zlib.crc32(msgspec.msgpack.encode(parts))


def size(case: Case) -> tuple[int, ...]:
    """The order of simplicity. Every step lowers it, once the source is preprocessed and its variables initialized."""
    tokens, launch = text.TOKEN.findall(case.source.encode()), launches.launch_of(case)
    syntax = sum(2 if token[:1].isalpha() or token[:1] == b"_" else 1 for token in tokens)
    spelling = sum(len(token) for token in tokens if token not in _PLAIN_TYPES) + len(case.options)
    arguments = launch.args if launch else ()
    items = (
        math.prod(launch.global_size) + len(launch.global_size) + bool(launch.offset) + launch.repeat if launch else 0
    )
    room = sum(one.size for one in case.buffers) + sum(one.size for one in arguments if isinstance(one, LocalArg))
    data = [one.data for one in case.buffers] + [one.data for one in arguments if isinstance(one, ValueArg)]
    detail = sum(len(one) + len(set(one) - {0}) + len(one) - one.count(0) for one in data if one != POISON)
    return syntax, spelling, items, room, detail


def admit(candidate: Case, best: Case) -> Case | None:
    return candidate if size(candidate) < size(best) else None


class SourcePasses:
    def __init__(self, capabilities: frozenset[str], on_host: observed.OnHost) -> None:
        self._capabilities, self._on_host = capabilities, on_host
        self._observed = functools.lru_cache(2)(self._observe)

    def reduce(self, reducer: Reducer[Case]) -> None:
        """Goes on until no pass achieves anything, or the reducer's time is up."""
        reducer.admit = lambda candidate, _: candidate
        reducer.take_first(self._preprocessed(reducer.best))
        reducer.take_first(self._without_dead_code(reducer.best))
        for smaller in self._in_bulk(lambda case: list(declarations.initializations(self._tree(case))), reducer.best):
            reducer.apply(smaller)
        reducer.admit, steps = admit, -1
        while steps != len(reducer.history):
            steps = len(reducer.history)
            for passes in self._stages(reducer):
                for smaller in passes:
                    reducer.apply(smaller)

    def _stages(self, reducer: Reducer[Case]) -> Iterator[list[Pass[Case]]]:
        """In order of payoff. Each is made when its turn comes, for the size that the program has by then."""

        def of_tree(offer: Callable[[Tree], Iterator[Edit]]) -> Offer:
            return lambda case: list(offer(self._tree(case)))

        def in_bulk(offer: Offer) -> list[Pass[Case]]:
            return self._in_bulk(offer, reducer.best)

        def singly(*offers: Callable[[Tree], Iterator[Edit]]) -> list[Pass[Case]]:
            return [Sweep(functools.partial(self._edited, of_tree(offer), length=1)) for offer in offers]

        def structure() -> Iterator[list[Pass[Case]]]:
            """These remove whole lines, and most other passes make room for them."""
            yield in_bulk(of_tree(statements.removals))
            yield singly(statements.unwrappings, statements.inlinings)
            for offer in (statements.braces, declarations.declarators, declarations.late_declarations):
                yield in_bulk(of_tree(offer))
            yield [self._without_dead_code, self._without_unused_arguments]

        yield [self._without_dead_code, self._without_unused_arguments, _without_launch, launches.fewer_work_items]
        yield in_bulk(of_tree(statements.removals))
        for offer in (functools.partial(self._observed, varying=False), of_tree(expressions.ones)):
            yield in_bulk(offer)
            yield from structure()
        yield singly(expressions.earlier_results, declarations.helper_parameters, expressions.hoistings)
        yield in_bulk(of_tree(expressions.inlined_variables))
        yield from structure()
        for offer in (of_tree(expressions.zeros), functools.partial(self._observed, varying=True)):
            yield in_bulk(offer)
        for offer in map(of_tree, (expressions.parentheses, declarations.decorations)):
            yield in_bulk(offer)
        yield [*singly(declarations.plainer_types), _fewer_options]
        yield [launches.fewer_work_items, Sweep(launches.shorter_buffers), Sweep(launches.simpler_values)]

    def _in_bulk(self, offer: Offer, case: Case) -> list[Pass[Case]]:
        return in_shorter_runs(len(offer(case)), functools.partial(self._edited, offer))

    def _tree(self, case: Case) -> Tree:
        return parsed(case.source, case.options, self._capabilities)

    def _preprocessed(self, case: Case) -> Iterator[Case]:
        source = text.preprocessed(case.all_programs[0], self._capabilities)
        yield replace(
            case, source=source, options=_PREPROCESSOR_OPTION.sub("", case.options).strip(), route=FROM_SOURCE
        )

    def _edited(self, offer: Offer, case: Case, length: int) -> Iterator[Case]:
        """Dead code stays only where the failure has needed some."""
        tree, kernel = self._tree(case), self._kernel(case)
        needs_dead_code = any(text.unused(tree, [], kernel))
        for run, _ in runs_of(offer(case), length):
            yield replace(case, source=text.applied(tree, run) if needs_dead_code else text.swept(tree, run, kernel))

    def _without_dead_code(self, case: Case) -> Iterator[Case]:
        tree, kernel = self._tree(case), self._kernel(case)
        yield replace(case, source=text.swept(tree, [], kernel))
        dead = [[change] for change in text.unused(tree, [], kernel)]
        for halvings in range(1, len(dead).bit_length() + 1):
            for run, _ in runs_of(dead, max(len(dead) >> halvings, 1)):
                yield replace(case, source=text.applied(tree, run))

    def _without_unused_arguments(self, case: Case) -> Iterator[Case]:
        tree, launch = self._tree(case), launches.launch_of(case)
        for kernel in tree.root.of_kind("FunctionDecl"):
            if kernel.name != self._kernel(case) or kernel.uses or not kernel.of_kind("CompoundStmt"):
                continue
            unused = declarations.unused_parameters(kernel)
            for removed in [unused, *({at} for at in unused)] if unused else ():
                source = text.applied(tree, [declarations.without(kernel.of_kind("ParmVarDecl"), removed)])
                smaller = replace(case, source=source)
                if launch:
                    arguments = tuple(one for at, one in enumerate(launch.args) if at not in removed)
                    smaller = launches.with_launch(smaller, replace(launch, args=arguments))
                yield smaller

    def _observe(self, case: Case, *, varying: bool) -> list[Edit]:
        launch = launches.launch_of(case)
        return list(observed.edits(self._tree(case), case, launch, self._on_host, varying=varying)) if launch else []

    def _kernel(self, case: Case) -> str:
        """With no launch, the last function stands for it."""
        launch, functions = launches.launch_of(case), self._tree(case).root.of_kind("FunctionDecl")
        return launch.kernel if launch else functions[-1].name if functions else ""


def _without_launch(case: Case) -> Iterator[Case]:
    yield replace(case, buffers=(), commands=(), expectations=())


def _fewer_options(case: Case) -> Iterator[Case]:
    return (replace(case, options=" ".join(rest)) for _, rest in runs_of(case.options.split(), 1))
