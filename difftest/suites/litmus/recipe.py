"""Where a litmus test comes from, what the model says of it, and what is kept of a failure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from difftest.engine.recipes import RecipeFormat
from difftest.errors import UsageError
from difftest.model.data import Record
from difftest.suites.litmus import generate
from difftest.suites.litmus.emit.harness import WIDEST
from difftest.suites.litmus.program import Test
from difftest.suites.litmus.read import formats
from difftest.suites.litmus.reference.checker import Model, check
from difftest.suites.litmus.stress import Settings


class Origin(Record, frozen=True):
    """A target, and the text of its file unless it is built in."""

    target: str
    text: str = ""

    def test(self) -> Test:
        if self.text:
            return formats.parse(self.text)
        return generate.built_in_tests()[self.target.removeprefix("litmus/")].test()


class Recipe(Record, frozen=True):
    origin: Origin
    settings: Settings
    seed: int
    widest: int = WIDEST


RECIPE = RecipeFormat(Recipe)


@dataclass(frozen=True)
class Subject:
    origin: Origin
    test: Test
    model: Model

    @classmethod
    def load(cls, origin: Origin, label: object = "") -> Subject:
        """`label` starts any error."""
        try:
            test = origin.test()
            return cls(origin, test, check(test))
        except UsageError as error:
            raise UsageError(f"{label or origin.target}: {error}") from None

    @property
    def allowed(self) -> bool:
        return any(map(self.test.satisfies, self.model.allowed))

    @property
    def expects_none(self) -> bool:
        """Whether the model forbids what the test seeks, so that seeing none only counts if a twin sees some."""
        return not any(map(self.test.seeks, self.model.tolerated))


def load_files(paths: Sequence[Path]) -> list[Subject]:
    """Each target is named after its file. Namesakes, and a file named like a built-in test, get a number."""
    subjects, taken = [], Counter(generate.built_in_tests().keys())
    for path in paths:
        name, text = "".join(filter(str.isprintable, path.stem)), formats.text_of(path)
        taken[name] += 1
        target = f"litmus/{name}" + f"~{taken[name]}" * (taken[name] > 1)
        subjects.append(Subject.load(Origin(target, text or "\n"), path))  # no text at all would mean a built-in test
    return subjects
