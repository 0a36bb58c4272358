"""One library on one line, as its `cy*` module declares it."""

import re
from typing import Any

from .model import Declaration, GenerationError
from .overrides import Overrides

LOADING_ERROR = -42

# The codes of shapes.py. What is not here is a typedef, an enum, a struct or a pointer.
_CODES = {
    "void": "v",
    "bool": "u1",
    "int": "i4",
    "unsigned int": "u4",
    "unsigned short": "u2",
    "unsigned char": "u1",
    "uint32_t": "u4",
    **dict.fromkeys(("long", "long long", "ssize_t", "off_t", "int64_t"), "i8"),
    **dict.fromkeys(("unsigned long", "unsigned long long", "size_t", "uint64_t"), "u8"),
    "float": "f4",
    "double": "f8",
    "CUstream": "p",  # which cuFile takes from the driver's header
}
_CYTHON_SPELLINGS = {"ssize_t": "Py_ssize_t", "timespec": "struct timespec"}


class Api:
    """`types`, `constants` and `functions` map names to declarations of the model, overrides applied."""

    def __init__(
        self, library: str, line: int, declarations: list[Declaration], overrides: Overrides
    ) -> None:
        self.library, self.overrides = library, overrides
        self.facts: dict[str, Any] = overrides.section("libraries")[library]
        self.header: str | None = self.facts.get("header")
        if not self.header:  # then no older header can disagree with the newest declarations
            line = max(max(d["lines"]) for d in declarations)
        on_line = [d for d in declarations if line in d["lines"]]
        self.types = {d["name"]: self._type(d) for d in on_line if d["kind"] in ("enum", "struct", "typedef")}
        pointees = (re.fullmatch(r"(\w+)(?: \*)?", d["type"]) for d in on_line if d["kind"] == "typedef")
        names = {match[1] for match in pointees if match} - self.types.keys() - _CODES.keys()
        self.opaque = {name for name in names if not re.fullmatch(r"char|u?int\d+_t", name)}  # behind handles
        self.constants = {d["name"]: d["value"] for d in on_line if d["kind"] == "constant"}
        self.functions = {
            d["name"]: self._function(d)
            for d in on_line
            if d["kind"] == "function" and not overrides.entry("left_out", d["name"])
        }
        for name, (owner, original, its_line) in overrides.section("aliases").items():
            if owner == library:
                (found,) = [d for d in declarations if d["name"] == original and its_line in d["lines"]]
                is_older = self.functions.get(original, {}).get("symbol") != found["symbol"]
                self.functions.setdefault(
                    name, self._function(found) | {"name": name if is_older else original}
                )
        for name, (owner, result, *arguments) in overrides.section("by_hand").items():
            if owner == library:
                pairs = [argument.rsplit(" ", 1)[::-1] for argument in arguments]
                self.functions[name] = {"name": name, "result": result, "args": pairs, "by_hand": True}

    def _type(self, declaration: Declaration) -> Declaration:
        replacement = self.overrides.entry("typedefs", declaration["name"])
        return declaration | {"type": replacement} if replacement else declaration

    def _function(self, declaration: Declaration) -> Declaration:
        arguments = []
        for name, ctype in declaration["args"]:
            plain = ctype.replace("_Bool", "bool").replace("*const *", "**")  # as upstream has them
            arguments.append([name, self.overrides.member("arguments", declaration["name"], name) or plain])
        return declaration | {"args": arguments}

    def is_external(self, name: str) -> bool:
        """Whether the C compiler gets the type from C source, rather than from Cython."""
        if self.header:
            return not self.overrides.entry("defined_here", name)
        declaration = self.types[name]  # Cython cannot define a struct that has an anonymous union
        offsets = [offset for *_, offset in declaration.get("fields", ())]
        return len(set(offsets)) < len(offsets) and not declaration.get("is_union")

    def is_mangled(self, name: str) -> bool:
        """Whether Cython makes up the C name of a type that it defines."""
        return self.overrides.entry("defined_here", name) is True

    def keyword(self, name: str) -> str:
        """The "enum", "struct" or "union" that C needs before this name, if any."""
        declaration = {} if self.overrides.entry("same_name_typedefs", name) else self.types.get(name, {})
        if self.header and declaration.get("tag") == name:
            return "enum"
        return ("union" if declaration.get("is_union") else "struct") if declaration.get("is_tag") else ""

    def signature(self, function: Declaration) -> str:
        """The name of the function's capsule: its prototype, to the letter as Cython spells it."""
        result = self._spell(function["result"])
        arguments = ", ".join(self._spell(ctype) for _, ctype in function["args"]) or "void"
        return f"{result}{'' if result.endswith('*') else ' '}({arguments})"

    def _spell(self, ctype: str) -> str:
        const, name, stars = _split(ctype)
        text = _CYTHON_SPELLINGS.get(name, name).replace("long long", "PY_LONG_LONG")
        if name in self.types and self.is_mangled(name):
            text = f"__pyx_t_4cuda_8bindings_{len(self.library) + 2}cy{self.library}_{name}"
        text = " ".join(
            filter(None, ["struct" if name in self.opaque else self.keyword(name), text, const, stars])
        )
        return f"{text} " if text.endswith("const") else text

    def shape(self, function: Declaration) -> str:
        return " ".join(map(self._code, [function["result"], *(ctype for _, ctype in function["args"])]))

    def _code(self, ctype: str) -> str:
        if "*" in ctype or "[" in ctype:
            return "p"
        name = _split(ctype)[1]
        if name in _CODES:
            return _CODES[name]
        if name not in self.types:
            raise GenerationError(f"cy{self.library} has no way to pass the type {name!r}")
        declaration = self.types[name]
        if declaration["kind"] == "struct":
            return f"s{declaration['size']}a{declaration['align']}"
        return self._code(declaration["type"])

    def failure(self, function: Declaration) -> tuple[str, int]:
        """The function's `except` clause, and the value that it returns along with an exception."""
        result, name = function["result"], self.facts["failure"]
        if function.get("by_hand"):
            return "noexcept", 0
        if result == "void":
            return "except *", 0
        if "*" in result:
            return "except? NULL", 0
        if result in _CODES:
            return "except? -1", -1
        if self._code(result).startswith("s"):
            return f"except? <{result}>{name}", -1
        return f"except? {name}", self.types[result]["members"].get(name, LOADING_ERROR)


def _split(ctype: str) -> tuple[str, str, str]:
    """("const", "char", "**") for "const char **"."""
    match = re.fullmatch(r"(const)? ?([\w ]+?) ?(\*.*)?", ctype)
    if not match:
        raise GenerationError(f"the type {ctype!r} needs an override in cython.toml")
    return match[1] or "", match[2], match[3] or ""
