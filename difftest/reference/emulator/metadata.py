"""Reads the metadata of an LLVM module: where each instruction comes from, and what clang knows of each kernel."""

import re

from difftest.reference.emulator.runtime import Place

_STRING = r'"[^"]*"'
_FIELD = re.compile(rf"(\w+): ({_STRING}|[^,()]+)")
_ITEM = re.compile(rf"{_STRING}|!\d+|null|(?<=i32 )\d+")


class Metadata:
    """A node is named as in the module's text: `!12`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._nodes: dict[str, str] = dict(re.findall(r"(?m)^(!\d+) = (?:distinct )?(.*)", text))

    def fields(self, node: str) -> dict[str, str]:
        """Those of a node of debugging information. `null` has none."""
        return {key: _plain(value) for key, value in _FIELD.findall(self._nodes.get(node, ""))}

    def items(self, node: str) -> list[str]:
        """Those of a list."""
        return [_plain(item) for item in _ITEM.findall(self._nodes.get(node, ""))]

    def of_kernel(self, name: str) -> dict[str, str] | None:
        """The nodes that are attached to it, by their kind. None if there is no such kernel."""
        head = re.search(rf"(?m)^define [^@\n]*spir_kernel [^@\n]*@{re.escape(name)}\(.*", self._text)
        return dict(re.findall(r"!(\w+) (!\d+)", head[0])) if head else None

    def locations(self) -> dict[str, Place]:
        found, files = {}, dict[str, str]()
        for node, text in self._nodes.items():
            if location := re.match(r"!DILocation\(line: ([1-9]\d*),.*?scope: (!\d+)", text):
                if (scope := location[2]) not in files:
                    files[scope] = self.fields(self.fields(scope).get("file", "")).get("filename", "")
                found[node] = Place(files[scope], int(location[1]))
        return found


def _plain(value: str) -> str:
    """LLVM writes a byte that is not printable as a backslash and two hexadecimal digits."""
    escaped = re.sub(rb"\\([0-9A-F]{2})", lambda byte: bytes.fromhex(byte[1].decode()), value.strip('"').encode())
    return escaped.decode(errors="replace")
