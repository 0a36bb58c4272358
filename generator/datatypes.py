"""Maps the C types of one library on one line to the engine's kinds."""

import re
from typing import Any

from .model import Declaration, GenerationError
from .naming import Naming
from .overrides import Overrides

Spec = tuple[Any, ...]  # (kind, *details), as cupola.bindings._types reads it

# Sizes are those of 64-bit Linux. The model keeps the C names, so another ABI needs only another table.
_SIGNED = {"char": 1, "signed char": 1, "short": 2, "int": 4, "long": 8, "long long": 8}
_UNSIGNED = {f"unsigned {name}": size for name, size in _SIGNED.items()} | {"size_t": 8}
SCALARS: dict[str, Spec] = {
    **{
        name: ("int", size, True)
        for name, size in (_SIGNED | dict.fromkeys(("ssize_t", "off_t", "loff_t"), 8)).items()
    },
    **{name: ("int", size, False) for name, size in _UNSIGNED.items()},
    **{f"int{8 * size}_t": ("int", size, True) for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}_t": ("int", size, False) for size in (1, 2, 4, 8)},
    "float": ("float", 4),
    "double": ("float", 8),
    "bool": ("bool", 1),
    "_Bool": ("bool", 1),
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

    def __init__(self, declarations: list[Declaration], overrides: Overrides, naming: Naming) -> None:
        self.named = {d["name"]: d for d in declarations if d["kind"] in ("enum", "struct", "typedef")}
        self.constants = {d["name"]: d["value"] for d in declarations if d["kind"] == "constant"}
        self._overrides = overrides
        self._naming = naming

    def root(self, ctype: str) -> str:
        """`ctype` with its typedefs followed to the end."""
        ctype = bare(ctype)
        while self.named.get(ctype, {}).get("kind") == "typedef":
            ctype = self.named[ctype]["type"]
        return ctype if ctype in self.named else str(self._overrides.entry("foreign", ctype) or ctype)

    def declared(self, ctype: str, kind: str) -> Declaration | None:
        """The struct or enum behind `ctype`, if it is of that kind."""
        declaration = self.named.get(self.root(ctype))
        return declaration if declaration and declaration["kind"] == kind else None

    def spelling(self, name: str) -> str:
        """What programs call a type. In snake style, a struct with a tag goes by its typedef."""
        if self._naming.is_snake and self.named.get(name, {}).get("is_tag"):
            return next(
                (str(n) for n, d in self.named.items() if d["kind"] == "typedef" and d["type"] == name), name
            )
        return name

    def dtype_name(self, struct: str, default: str) -> str:
        return str(self._overrides.entry("dtype_names", self.spelling(struct)) or default)

    def status(self, ctype: str) -> Spec:
        """cuFile's status is a struct of two ints, read as one number with the first in its low half."""
        return ("int", 8, False) if self.declared(ctype, "struct") else self.spec(ctype)

    def spec(self, ctype: str) -> Spec:
        """The kind of a value that needs no override."""
        plain = bare(ctype)
        if plain in SCALARS:
            return SCALARS[plain]
        if plain in self.named:
            return self._plain(plain) if self._naming.is_snake else ("named", plain)
        if plain == "void *" or "(*)" in plain:
            return ADDRESS
        if plain == "char *" and ctype.startswith("const"):
            return ("text",) if self._naming.is_snake else ("string",)
        if array := re.fullmatch(r"(.+?)\[(\d+)\](.*)", plain):
            element, length = array[1] + array[3], int(array[2])
            if element == "char" and self._naming.is_snake:
                return ("chars", length)
            is_bytes = element.endswith("char") and not self._naming.is_snake
            return ("bytes", length) if is_bytes else ("array", self.spec(element), length)
        if self.root(plain) != plain:
            return self.spec(self.root(plain))
        raise GenerationError(f"the pointer '{ctype}' needs an override")

    def _plain(self, name: str) -> Spec:
        """In snake style, enums and handles travel as plain ints."""
        root = self.root(name)
        if self.declared(root, "struct"):
            return ("named", root)
        if enum := self.declared(root, "enum"):
            # Signed wherever the members allow it, since the dtypes that programs know have int32.
            return SCALARS["int" if max(enum["members"].values()) < 2**31 else enum["type"]]
        if self._overrides.entry("tracked", name):
            return ("tracked", name)
        return ADDRESS if root.endswith("*") else self.spec(root)

    def entry(self, declaration: Declaration) -> Spec:
        name = declaration["name"]
        if declaration["kind"] == "enum":
            return ("enum", SCALARS[declaration["type"]][2], self._naming.enum_members(declaration))
        if declaration["kind"] == "struct":
            return self._struct(declaration)
        if self.declared(name, "enum") or (self._naming.is_snake and self.declared(name, "struct")):
            return ("alias", declaration["type"])
        if self.declared(name, "struct"):
            return ("subclass", declaration["type"])
        root = self.root(name)
        if root in SCALARS:
            return ("handle", *SCALARS[root][1:], None, ())
        also = self._overrides.entry("handles", name) or ()
        return ("handle", 8, False, root, tuple(self.root(other) for other in also))

    def _struct(self, struct: Declaration) -> Spec:
        layout = (
            struct["size"],
            struct["align"],
            tuple(self._field(struct, *field) for field in struct["fields"]),
        )
        if not self._naming.is_snake:
            return ("struct", *layout)
        name = self.spelling(struct["name"])
        # NVML has a macro for the number that must start a struct, named as the struct is without its _t.
        macro = self._overrides.entry("versions", name) or name.removesuffix("_t")
        version = self.constants.get(macro, 0) if struct["fields"][0][0] == "version" else 0
        return ("record", *layout, version, bool(self._overrides.entry("array_like", name)))

    def _field(self, struct: Declaration, name: str, ctype: str, offset: int) -> Spec:
        owner = self.spelling(struct["name"])
        rule = self._overrides.member("fields", owner, name)
        try:
            spec = self._ruled_field(struct, ctype, offset, rule) if rule else self.spec(ctype)
        except GenerationError as error:
            raise GenerationError(f"{owner}.{name}: {error}") from None
        return (self._naming.field(owner, name), offset, spec)

    def _ruled_field(self, struct: Declaration, ctype: str, offset: int, rule: str) -> Spec:
        def count(field: str) -> tuple[int, int]:
            """Where the count is, from this field, and its size."""
            for name, count_type, count_offset in struct["fields"]:
                if name == field:
                    return count_offset - offset, SCALARS[self.root(count_type)][1]
            raise GenerationError(f"there is no field '{field}'")

        match rule.split(), pointee(ctype):
            case ["address"], str():
                return ADDRESS
            case ["kernel_params"], str():
                return ("kernel_params",)
            case ["one"], str(element):
                return ("list", self.spec(element), 0, 0)
            case ["array", field], str(element):
                return ("list", self.spec(element), *count(field))
            case ["counted", field], None if self._naming.is_snake and ctype.endswith("]"):
                return ("counted", self.spec(ctype), *count(field))
            case ["as", *words], _:
                return self.spec(" ".join(words))
        raise GenerationError(f"the rule '{rule}' does not fit '{ctype}'")
