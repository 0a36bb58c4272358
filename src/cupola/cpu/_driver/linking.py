"""The linker. It joins PTX into one text, which stands in for the cubin that a GPU's driver would make."""

import ctypes
import re
from typing import Any

from .dispatch import enum, implements
from .modules import image_in
from .state import Object, current, lookup, require

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_HEADER = re.compile(r"\s*\.version\s+\S+\s+\.target\s+\w+?(\d+)\w?(?:\s*,\s*\w+)*\s+\.address_size\s+\d+")
_BOUNDARY = re.compile(r'\.file\s+\d+\s*"[^"\n]*"[\d, ]*|"[^"\n]*"|[{};]')
_DECLARATION = re.compile(
    r"\s*(?:\.(visible|weak|extern|common)\s+)?\.(entry|func|global|const|shared)\b"
    r"(?:\s*(?:\.align\s+\d+|\.\w+|\([^()]*\)))*+\s*([\w$%]+)"
)
_WORD = re.compile(r'"[^"\n]*"|(?<![\w$%.])[\w$%]+')
_FILE_NUMBER = re.compile(r"(?:\.file|\.loc|inlined_at)\s+(?=\d)")
_BUILT_IN = ("vprintf", "malloc", "free", "__assertfail")


def _statements(text: str) -> list[str]:
    """Those at the top level."""
    found, start, depth = [], 0, 0
    for match in _BOUNDARY.finditer(text):
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        is_initialiser = match[0] == "}" and text[match.end() : match.end() + 80].lstrip().startswith(";")
        if not depth and not match[0].startswith('"') and not is_initialiser:
            found.append(text[start : match.end()])
            start = match.end()
    require(not text[start:].strip(), "the PTX ends in the middle of a statement", "INVALID_PTX")
    return found


class Link(Object):
    def __init__(self) -> None:
        super().__init__(current())
        self.headers: list[tuple[int, str]] = []
        self.variables: list[str] = []
        self.functions: list[str] = []
        self.shared: dict[str, tuple[str, str]] = {}  # name -> linkage, and the definition that holds
        self.needed: dict[str, str] = {}  # name -> declaration
        self.image: Any = None

    def add(self, text: str) -> None:
        text = _COMMENT.sub(lambda match: match[1] or " ", text)
        header = _HEADER.match(text)
        require(header, "this is not PTX", "INVALID_PTX")
        assert header
        self.headers.append((int(header[1]), header[0]))
        text = text[header.end() :]
        # What is private to an input, its file numbers included, must not clash with another input's.
        declared = filter(None, map(_DECLARATION.match, _statements(text)))
        private = {each[3] for each in declared if not each[1] and each[2] != "entry"}
        taken = set(_WORD.findall(" ".join([*self.variables, *self.functions, *self.shared, *self.needed])))
        renamed = {name: f"{name}${len(self.headers)}" for name in private & taken}
        text = _WORD.sub(lambda match: renamed.get(match[0], match[0]), text)
        text = _FILE_NUMBER.sub(rf"\g<0>{len(self.headers)}000", text)
        for statement in _statements(text):
            self._add(statement)

    def _add(self, statement: str) -> None:
        declared = _DECLARATION.match(statement)
        linkage, kind, name = declared.groups() if declared else (None, "func", "")
        is_function = kind in ("entry", "func")
        if linkage == "extern" or (linkage and is_function and statement.endswith(";")):
            self.needed[name] = statement
        elif not linkage:
            (self.functions if is_function else self.variables).append(statement)
        elif name not in self.shared or linkage == "visible":
            require(self.shared.get(name, "?")[0] != "visible", f"{name} is defined twice", "INVALID_PTX")
            self.shared[name] = linkage, statement

    def complete(self) -> bytes:
        require(self.headers, "the link has no input")
        outside = {name: text for name, text in self.needed.items() if name not in self.shared}
        for name, declaration in outside.items():
            require(name in _BUILT_IN or ".shared" in declaration, f"{name} is not defined", "INVALID_PTX")
        definitions = [text for _, text in self.shared.values()]
        parts = [max(self.headers)[1], *outside.values(), *self.variables, *definitions, *self.functions]
        return "\n".join(parts).encode()


@implements()
def cuLinkCreate(count: int, keys: int, values: int) -> int:
    return Link().handle


def _add(link: int, kind: int, data: bytes) -> None:
    is_ptx = kind == enum("CUjitInputType").CU_JIT_INPUT_PTX
    require(is_ptx, "the CPU device links only PTX", "NO_BINARY_FOR_GPU")
    lookup(link, Link).add(data.partition(b"\0")[0].decode(errors="replace"))


@implements()
def cuLinkAddData(link: int, kind: int, data: int, size: int, *rest: Any) -> None:
    require(data, "the data is null")
    _add(link, kind, ctypes.string_at(data, size))


@implements()
def cuLinkAddFile(link: int, kind: int, path: bytes, *rest: Any) -> None:
    _add(link, kind, image_in(path))


@implements()
def cuLinkComplete(handle: int) -> tuple[int, int]:
    link = lookup(handle, Link)
    link.image = ctypes.create_string_buffer(link.complete())
    return ctypes.addressof(link.image), len(link.image)


@implements()
def cuLinkDestroy(link: int) -> None:
    lookup(link, Link).destroy()
