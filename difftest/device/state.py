"""What suites keep from one job to the next."""

from contextlib import AbstractContextManager, ExitStack
from typing import cast


class State(ExitStack):
    """`state[SomeClass]` is one instance of that class, made on first use. If it is a context manager, it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self._instances: dict[type, object] = {}

    def __getitem__[T](self, kind: type[T]) -> T:
        if kind not in self._instances:
            instance = self._instances[kind] = kind()
            if isinstance(instance, AbstractContextManager):
                self.push(instance)
        return cast(T, self._instances[kind])
