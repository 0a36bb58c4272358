"""Maps the C types of one library on one line to the engine's kinds."""

import re
from typing import Any

from .model import Declaration, GenerationError
from .overrides import Overrides

Spec = tuple[Any, ...]  # (kind, *details), as cupola.bindings._types reads it

# Sizes are those of 64-bit Linux. The model keeps the C names, so another ABI needs only another table.
_SIGNED = {"char": 1, "signed char": 1, "short": 2, "int": 4, "long": 8, "long long": 8}
_UNSIGNED = {f"unsigned {name}": size for name, size in _SIGNED.items()} | {"size_t": 8}
SCALARS: dict[str, Spec] = {
    **{name: ("int", size, True) for name, size in _SIGNED.items()},
    **{name: ("int", size, False) for name, size in _UNSIGNED.items()},
    **{f"int{8 * size}_t": ("int", size, True) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}_t": ("int", size, False) for size in (1, 2, 4, 8)},
    "float": ("float", 4),
    "double": ("float", 8),
    "bool": ("bool", 1),
    "int as bool": ("bool", 4),
}
ADDRESS: Spec = ("address", False)


def bare(ctype: str) -> str:
    """`ctype` without its qualifiers."""
    return re.sub(r"\s*\bconst\b\s*", " ", ctype).replace("* *", "**").strip()


def pointee(ctype: str) -> str | None:
    """What `ctype` points to, qualifiers kept, or None if it is not spelled as a data pointer."""
    match = re.fullmatch(r"(.*?) ?\*(const)?", ctype)
    return match[1] if match else None


class DataTypes:
    """The named types of one line, and their table entries."""

    def __init__(self, declarations: list[Declaration], overrides: Overrides) -> None:
        self.named = {d["name"]: d for d in declarations if d["kind"] in ("enum", "struct", "typedef")}
        self._overrides = overrides

    def root(self, ctype: str) -> str:
        """`ctype` with its typedefs followed to the end."""
        ctype = bare(ctype)
        while self.named.get(ctype, {}).get("kind") == "typedef":
            ctype = self.named[ctype]["type"]
        return ctype

    def declared(self, ctype: str, kind: str) -> Declaration | None:
        """The struct or enum behind `ctype`, if it is of that kind."""
        declaration = self.named.get(self.root(ctype))
        return declaration if declaration and declaration["kind"] == kind else None

    def spec(self, ctype: str) -> Spec:
        """The kind of a value that needs no override."""
        plain = bare(ctype)
        if plain in SCALARS:
            return SCALARS[plain]
        if plain in self.named:
            return ("named", plain)
        if plain == "void *" or "(*)" in plain:
            return ADDRESS
        if plain == "char *" and ctype.startswith("const"):
            return ("string",)
        if array := re.fullmatch(r"(.+?)\[(\d+)\](.*)", plain):
            element, length = array[1] + array[3], int(array[2])
            return ("bytes", length) if element.endswith("char") else ("array", self.spec(element), length)
        raise GenerationError(f"the pointer '{ctype}' needs an override")

    def entry(self, declaration: Declaration) -> Spec:
        name = declaration["name"]
        if declaration["kind"] == "enum":
            return ("enum", SCALARS[declaration["type"]][2], tuple(declaration["members"].items()))
        if declaration["kind"] == "struct":
            fields = tuple(self._field(declaration, *field) for field in declaration["fields"])
            return ("struct", declaration["size"], declaration["align"], fields)
        if self.declared(name, "enum"):
            return ("alias", declaration["type"])
        if self.declared(name, "struct"):
            return ("subclass", declaration["type"])
        root = self.root(name)
        if root in SCALARS:
            return ("handle", *SCALARS[root][1:], None, ())
        also = self._overrides.entry("handles", name) or ()
        return ("handle", 8, False, root, tuple(self.root(other) for other in also))

    def _field(self, struct: Declaration, name: str, ctype: str, offset: int) -> Spec:
        rule = self._overrides.member("fields", struct["name"], name)
        try:
            return (
                name,
                offset,
                self._ruled_field(struct, ctype, offset, rule) if rule else self.spec(ctype),
            )
        except GenerationError as error:
            raise GenerationError(f"{struct['name']}.{name}: {error}") from None

    def _ruled_field(self, struct: Declaration, ctype: str, offset: int, rule: str) -> Spec:
        match rule.split(), pointee(ctype):
            case ["address"], str():
                return ADDRESS
            case ["kernel_params"], str():
                return ("kernel_params",)
            case ["one"], str(element):
                return ("list", self.spec(element), 0, 0)
            case ["array", count], str(element):
                for name, count_type, count_offset in struct["fields"]:
                    if name == count:
                        size = SCALARS[self.root(count_type)][1]
                        return ("list", self.spec(element), count_offset - offset, size)
        raise GenerationError(f"the rule '{rule}' does not fit '{ctype}'")
