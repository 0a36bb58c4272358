"""Decides how each argument of a function travels, and which C call shape carries them."""

import re
from typing import NamedTuple

from .datatypes import ADDRESS, SCALARS, DataTypes, Spec, bare, pointee
from .model import Declaration, GenerationError
from .naming import Naming
from .overrides import Overrides

_COUNT = re.compile(r"(num|nb)[A-Z]\w*|count")


class Argument(NamedTuple):
    """How one C argument travels. Its length is `bias`, plus the value of argument `link` if set."""

    mode: str
    spec: Spec
    link: int = -1
    bias: int = 0
    optional: bool = False


class Functions:
    """Makes the table entries for the functions of one line."""

    def __init__(self, types: DataTypes, overrides: Overrides, naming: Naming, status: str) -> None:
        self._naming = naming
        self._types = types
        self._overrides = overrides
        self._status = status

    def entry(self, function: Declaration) -> Spec:
        name = function["name"]
        arguments = []
        for index, (argument, _) in enumerate(function["args"]):
            try:
                row = self._refusing_none(name, argument, self._argument(function, index))
                given = row.spec[0] == "fields" and row.spec[2]
                arguments.append((self._naming.argument(name, given[0] if given else argument), *row))
            except GenerationError as error:
                raise GenerationError(f"{name}({argument}): {error}") from None
        result = function["result"]
        if (struct := self._types.declared(result, "struct")) and struct["size"] > 8:
            raise GenerationError(f"{name} returns a struct too large for a register; leave it out")
        return (
            "function",
            function["symbol"],
            function.get("per_thread_symbol"),
            function.get("since"),
            " ".join(self._passed_as(ctype) for ctype in (result, *(t for _, t in function["args"]))),
            None if result in (self._status, "void") else self._types.spec(result),
            tuple(arguments),
            bool(self._overrides.entry("keeps_gil", name)),
            self._overrides.entry("sized_by", name) or bool(self._overrides.entry("by_hand", name)),
        )

    def _refusing_none(self, function: str, name: str, argument: Argument) -> Argument:
        """A reference needs one item, unless [may_be_null] lists it."""
        if argument.mode != "ref" or argument.spec[0] != "named" or argument.link >= 0 or argument.bias:
            return argument
        return (
            argument if self._overrides.member("may_be_null", function, name) else argument._replace(bias=1)
        )

    def _argument(self, function: Declaration, index: int) -> Argument:
        names = [name for name, _ in function["args"]]
        name, ctype = function["args"][index]
        target = pointee(ctype)
        if rule := self._overrides.member("arguments", function["name"], name):
            return self._by_rule(function, ctype, rule)
        if target is None:
            return Argument(
                "value" if self._types.declared(ctype, "struct") else "in", self._types.spec(ctype)
            )
        if target == "const char":
            return Argument("in", self._types.spec(ctype))
        neighbours = function["args"][max(index - 1, 0) : index + 2]
        counted = any(_COUNT.fullmatch(n) and n != names[index] for n, _ in neighbours)
        if not counted and bare(target) not in ("void", "char"):
            if target.endswith("*") and target != "const char *":
                raise GenerationError(f"the pointer '{ctype}' needs an override")
            if target.endswith("*") or not target.startswith("const"):
                return Argument("out", self._types.spec(target))
            if self._types.declared(target, "struct"):
                return Argument("ref", self._types.spec(target))
        raise GenerationError(f"the pointer '{ctype}' needs an override")

    def _by_rule(self, function: Declaration, ctype: str, rule: str) -> Argument:
        spec = self._types.spec
        if rule.startswith("constant "):
            return Argument("constant", spec(ctype), -1, self._length(function, rule.split()[1])[1])
        if rule.startswith("as "):
            return Argument("in", spec(rule.removeprefix("as ")))
        target = pointee(ctype) or pointee(self._types.root(ctype)) or ctype.partition("[")[0]
        if target == ctype:
            raise GenerationError(f"the rule '{rule}' is for a pointer, and this is '{ctype}'")
        writable = not target.startswith("const")
        match rule.split():
            case ["out" | "inout" | "ref" as mode]:
                return Argument(mode, spec(target))
            case ["out", "as", *words]:
                return Argument("out", spec(" ".join(words)))
            case ["ref", count]:
                return Argument("ref", spec(target), *self._length(function, count))
            case ["destroy"]:
                return Argument("ref", ("destroyed", spec(target)[1]))
            case ["capacity"]:
                return Argument("inout", spec(target), optional=True)
            case ["address"]:
                return Argument("in", ADDRESS)
            case ["kernel_params"]:
                return Argument("in", ("kernel_params",))
            case ["buffer", size]:
                return Argument("in", ("address", writable), *self._length(function, size))
            case ["read_buffer", size]:
                return Argument("in", ADDRESS, *self._length(function, size))
            case ["array" | "optional_array" as kind, count]:
                return Argument(
                    "in", ("list", spec(target), 0, 0), *self._length(function, count), kind != "array"
                )
            case ["out_array", count]:
                element = spec("char[1]") if target == "char" else spec(target)
                return Argument("out_array", element, *self._length(function, count))
            case ["keyed_in" | "keyed_out" as mode, key]:
                link, _ = self._length(function, key)
                return Argument(mode, self._keyed(function["args"][link][1]), link)
            case ["set", given]:
                return Argument("in", self._fields(target, given, None))
            case ["get", taken]:
                return Argument("out", self._fields(target, None, taken))
            case ["set", given, "get", taken]:
                return Argument("inout", self._fields(target, given, taken))
        raise GenerationError(f"there is no rule '{rule}'")

    def _fields(self, ctype: str, given: str | None, taken: str | None) -> Spec:
        """A struct made for the call, with the field to set and the one to return; `*` is all of it."""
        struct = self._types.declared(ctype, "struct")
        if struct is None:
            raise GenerationError(f"'{ctype}' is not a struct, so it has no field to set or get")
        whole = self._types.spec(ctype)
        named = zip(struct["fields"], self._types.entry(struct)[3], strict=True)
        fields: dict[str | None, Spec | None] = {None: None, "*": ("*", 0, whole)}
        for (name, *_), (_, offset, spec) in named:
            if spec[0] in ("int", "address", "chars"):
                fields[name] = name, offset, spec
        for name in given, taken:
            if name not in fields:
                raise GenerationError(f"'{ctype}' has no number, handle or text called '{name}'")
        return ("fields", whole, fields[given], fields[taken])

    def _length(self, function: Declaration, text: str) -> tuple[int, int]:
        """Reads `count`, `rank-1`, `4` or a macro as (index of the argument or -1, number to add)."""
        if text.isdigit() or text in self._types.constants:
            return -1, self._types.constants.get(text) or int(text)
        name, _, less = text.partition("-")
        names = [argument for argument, _ in function["args"]]
        if name not in names:
            raise GenerationError(f"there is no argument '{name}'")
        if (rule := self._overrides.member("arguments", function["name"], name) or "").startswith(
            "constant "
        ):
            return self._length(function, rule.split()[1])
        return names.index(name), -int(less or 0)

    def _keyed(self, key_type: str) -> Spec:
        enum = self._types.declared(key_type, "enum")
        if enum is None:
            raise GenerationError(f"the key '{key_type}' is not an enum")
        return ("keyed", enum["name"])

    def value_types(self, enum: Declaration) -> dict[int, Spec]:
        """The type of the value that goes with each member of `enum`."""
        found = {}
        for member, number in enum["members"].items():
            ctype = self._overrides.member("values", enum["name"], member)
            if ctype is None:
                raise GenerationError(f"{member} needs a type under [values.{enum['name']}]")
            if ctype != "none":
                found[number] = self._types.spec(ctype)
        return found

    def _passed_as(self, ctype: str) -> str:
        """The code of `ctype` in a call shape: its class and its size in bytes."""
        if struct := self._types.declared(ctype, "struct"):
            # A block of bytes travels in the same registers as the struct only if it holds no floats.
            if self._holds_float(struct):
                raise GenerationError(f"'{ctype}' holds a float and is passed by value")
            return f"s{struct['size']}a{struct['align']}"
        if ctype == "void":
            return "v"
        enum = self._types.declared(ctype, "enum")
        match SCALARS.get(enum["type"] if enum else self._types.root(ctype)):
            case ("int", size, signed):
                return f"{'i' if signed else 'u'}{size}"
            case ("float", size):
                return f"f{size}"
            case ("bool", size):
                return f"u{size}"
        return "p"

    def _holds_float(self, struct: Declaration) -> bool:
        for _, ctype, _ in struct["fields"]:
            element = ctype.partition("[")[0]
            inner = self._types.declared(element, "struct")
            if self._types.root(element) in ("float", "double") or (inner and self._holds_float(inner)):
                return True
        return False
