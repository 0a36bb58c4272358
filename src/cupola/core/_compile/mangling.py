"""Reads the parameter types out of a C++ symbol, as mangled under the Itanium ABI.

It covers types, not expressions. For a symbol beyond it, `demangle` returns None and the launch checks less.
"""

import re
from functools import lru_cache
from typing import NamedTuple

MAX_LENGTH = 16384  # of a symbol, and of the spelling of any one type in it
MAX_DEPTH = 64
MAX_TYPES = 4 * MAX_LENGTH  # each mention of a pack counts for all its types

_BUILTINS = {
    "v": "void", "b": "bool", "c": "char", "a": "signed char", "h": "unsigned char", "w": "wchar_t",
    "s": "short", "t": "unsigned short", "i": "int", "j": "unsigned int", "l": "long", "m": "unsigned long",
    "x": "long long", "y": "unsigned long long", "n": "__int128", "o": "unsigned __int128",
    "f": "float", "d": "double", "e": "long double", "g": "__float128",
    "Du": "char8_t", "Ds": "char16_t", "Di": "char32_t", "Dn": "std::nullptr_t", "DF16_": "_Float16",
}  # fmt: skip
_BUILTIN = re.compile("|".join(_BUILTINS))
_LENGTH = re.compile(r"[1-9][0-9]{0,4}")
_INDEX = re.compile(r"([0-9A-Z]{0,6})_")
_LITERAL = re.compile(r"(n?[0-9a-f]*)E")
_END = re.compile("E")
_QUALIFIERS = re.compile(r"r?V?K?")
_TEMPLATE_ARGUMENTS = re.compile(r"<.*")


class CppType(NamedTuple):
    """A type. `name` is its spelling without qualifiers; `inner` is what it points to, or is an array of."""

    kind: str  # "value", "pointer", "array", "function" or "pack"
    name: str
    qualifiers: str = ""
    inner: "CppType | None" = None
    items: "tuple[CppType, ...]" = ()  # a function's parameters, a pack's types, or template arguments
    depth: int = 0  # of the types inside it, which a symbol can pile up by referring to its earlier ones

    @property
    def spelling(self) -> str:
        if not self.qualifiers:
            return self.name
        return self.name + self.qualifiers if self.kind == "pointer" else f"{self.qualifiers} {self.name}"


class Function(NamedTuple):
    name: str
    template_arguments: tuple[CppType, ...]
    parameters: tuple[CppType, ...]

    @property
    def plain_names(self) -> set[str]:
        """What a user may call it: with or without its template arguments and its namespace."""
        bare = _TEMPLATE_ARGUMENTS.sub("", self.name)
        inner = bare.rpartition("::")[2]
        return {self.name, bare, inner, inner + self.name[len(bare) :]}


class _Unreadable(Exception):
    pass


@lru_cache(maxsize=1024)  # finding a kernel by its C++ name reads every symbol
def demangle(symbol: str) -> Function | None:
    if not symbol.startswith("_Z") or len(symbol) > MAX_LENGTH:
        return None
    try:
        return _Reader(symbol).function()
    except _Unreadable:
        return None


def _compound(kind: str, name: str, inner: CppType | None = None, items: tuple[CppType, ...] = ()) -> CppType:
    depth = 1 + max((each.depth for each in ((inner,) if inner else items)), default=0)
    if depth > MAX_DEPTH or len(name) > MAX_LENGTH:
        raise _Unreadable
    return CppType(kind, name, "", inner, items, depth)


def _joined(types: tuple[CppType, ...]) -> str:
    if sum(len(item.name) + 2 for item in types) > MAX_LENGTH:
        raise _Unreadable
    return ", ".join(item.spelling for item in types)


def _flattened(types: list[CppType]) -> tuple[CppType, ...]:
    flat: list[CppType] = []
    for item in types:
        flat += item.items if item.kind == "pack" else [item]
        if len(flat) > MAX_LENGTH:
            raise _Unreadable
    return tuple(flat)


def _pointer(to: CppType, sign: str) -> CppType:
    if to.kind == "pack":
        return _compound("pack", "", items=tuple(_pointer(item, sign) for item in to.items))
    if to.kind in ("array", "function"):
        name = re.sub(r" ?(?=[\[(])", f" ({sign})", to.spelling, count=1)
    else:
        name = to.spelling + (sign if to.spelling.endswith("*") else f" {sign}")
    return _compound("pointer", name, inner=to)


def _qualified(plain: CppType, qualifiers: str) -> CppType:
    if plain.kind == "pack":
        return plain._replace(items=tuple(_qualified(item, qualifiers) for item in plain.items))
    return plain._replace(qualifiers=qualifiers or plain.qualifiers)


class _Reader:
    def __init__(self, symbol: str) -> None:
        self._text = symbol
        self._at = 2
        self._depth = self._types = 0
        self._seen: list[CppType] = []  # what S_, S0_, ... refer back to
        self._template_arguments: tuple[CppType, ...] = ()  # what T_, T0_, ... refer to

    def function(self) -> Function:
        name, is_template = self._name(is_function=True)
        self._template_arguments = name.items
        if is_template:
            self._type()  # only a template's symbol has a return type
        types = [self._type()]
        while self._at < len(self._text):
            types.append(self._type())
        return Function(name.name, name.items, self._parameters(types))

    @staticmethod
    def _parameters(types: list[CppType]) -> tuple[CppType, ...]:
        return tuple(item._replace(qualifiers="") for item in _flattened(types) if item.name != "void")

    def _take(self, prefix: str) -> bool:
        found = self._text.startswith(prefix, self._at)
        self._at += len(prefix) if found else 0
        return found

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self._text, self._at)
        if match is None:
            raise _Unreadable
        self._at = match.end()
        return match

    def _remember(self, made: CppType) -> CppType:
        if len(made.name) > MAX_LENGTH:
            raise _Unreadable
        self._seen.append(made)
        return made

    def _lookup(self, table: "list[CppType] | tuple[CppType, ...]", base: int) -> CppType:
        digits = self._match(_INDEX)[1]
        if base == 10 and digits and not digits.isdigit():
            raise _Unreadable
        index = int(digits, base) + 1 if digits else 0
        if index >= len(table):
            raise _Unreadable
        return table[index]

    def _identifier(self) -> str:
        length = int(self._match(_LENGTH)[0])
        self._at += length
        if self._at > len(self._text):
            raise _Unreadable
        name = self._text[self._at - length : self._at]
        return "(anonymous namespace)" if name.startswith("_GLOBAL__N") else name

    def _name(self, is_function: bool) -> tuple[CppType, bool]:
        """A plain or nested name, and whether it ends in template arguments."""
        nested = self._take("N")
        name: CppType | None = None
        while True:
            is_template, is_new = False, True
            if name is not None and self._take("I"):
                arguments = self._arguments()
                name = _compound(
                    "value", f"{name.name}<{_joined(_flattened(arguments))}>", items=tuple(arguments)
                )
                is_template = True
            elif name is None and not self._text.startswith("St", self._at) and self._take("S"):
                name, is_new = self._lookup(self._seen, 36), False
            else:
                scope = f"{name.name}::" if name else "std::" if self._take("St") else ""
                self._take("L")  # internal linkage
                name = CppType("value", scope + self._identifier())
            is_last = self._take("E") if nested else is_template or not self._text.startswith("I", self._at)
            if is_new and not (is_last and is_function):
                self._remember(name)
            if is_last:
                return name, is_template

    def _arguments(self) -> list[CppType]:
        arguments = []
        while not self._take("E"):
            arguments.append(self._type())
        return arguments

    def _type(self) -> CppType:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _Unreadable
        made = self._read_type()
        self._depth -= 1
        self._types += len(made.items) if made.kind == "pack" else 1
        if self._types > MAX_TYPES:
            raise _Unreadable
        return made

    def _read_type(self) -> CppType:
        if _BUILTIN.match(self._text, self._at):
            return CppType("value", _BUILTINS[self._match(_BUILTIN)[0]])
        if codes := self._match(_QUALIFIERS)[0]:
            words = " ".join(word for code, word in (("K", "const"), ("V", "volatile")) if code in codes)
            return self._remember(_qualified(self._type(), words))
        for code, sign in ("P", "*"), ("R", "&"), ("O", "&&"):
            if self._take(code):
                return self._remember(_pointer(self._type(), sign))
        if self._take("A"):
            length, element = self._match(_INDEX)[1], self._type()
            name = re.sub(r"(?=\[)|$", f"[{length}]", element.spelling, count=1)
            return self._remember(_compound("array", name, inner=element))
        if self._take("F"):
            self._take("Y")  # extern "C"
            result, parameters = self._type(), self._parameters(self._arguments())
            name = f"{result.spelling} ({_joined(parameters)})"
            return self._remember(_compound("function", name, items=parameters))
        if self._take("Do"):  # noexcept
            return self._type()
        if self._take("Dp"):
            return self._remember(self._type())
        if self._take("T"):
            return self._remember(self._lookup(self._template_arguments, 10))
        if self._take("XT"):  # the one expression that is common: a template's own number, passed on
            known = self._lookup(self._template_arguments, 10)
            self._match(_END)
            return known
        if self._take("J"):
            return _compound("pack", "", items=_flattened(self._arguments()))
        if self._take("L"):
            of, number = self._type(), self._match(_LITERAL)[1].replace("n", "-")
            return CppType(
                "value", {"0": "false", "1": "true"}.get(number, number) if of.name == "bool" else number
            )
        return self._name(is_function=False)[0]
