"""The findings that have failed on a device in this run, as the database has them."""

from collections.abc import Callable

from difftest.model.finding import ANY_SUITE
from difftest.store.reader import Store
from difftest.store.records import CaseStub, Finding


class FailingFindings:
    def __init__(self, store: Store, device_key: str, is_known: Callable[[Finding, str], bool]) -> None:
        self._store, self._device_key, self._is_known = store, device_key, is_known
        self._findings: dict[str, Finding] = {}
        self.stubs: dict[str, list[CaseStub]] = {}  # by finding
        self.by_signature: dict[str, str] = {}  # the finding that each signature's id has led to

    def refresh(self, key: str) -> Finding | None:
        """Reads a finding afresh. Returns None if minimizing has merged it into another, and reads that one."""
        finding = next(iter(self._store.findings([key])), None)
        if finding is None:
            self.stubs.pop(key, None)
            self.refresh(self._store.resolve(key))
            return None
        self._findings[key], self.stubs[key] = finding, self._store.stubs(self._device_key, key)
        self.by_signature |= {
            signed: key for signed, earlier in self.by_signature.items() if earlier in finding.aliases
        }
        return finding

    def cases_for(self, signed: str) -> list[CaseStub]:
        return self.stubs.get(self.by_signature.get(signed, ""), [])

    def is_known(self, key: str, target: str) -> bool:
        return key in self._findings and self._is_known(self._findings[key], target)

    def is_only_known(self, key: str) -> bool:
        """Whether known issues cover each of its Cases."""
        return key in self.stubs and all(self.is_known(key, stub.target) for stub in self.stubs[key])

    def is_final(self, signed: str, key: str) -> bool:
        """Whether a Case with this signature is sure to stay in this finding when it is minimized."""
        return key == signed or (key in self._findings and self._findings[key].signature.suite == ANY_SUITE)
