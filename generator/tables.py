"""Builds the table that cupola.bindings reads: one entry per C name, both lines merged.

Some more keys have a dot: "X.values" has the types that go with the members of the enum X, "X.bits" the size
of each channel format in X, ".library" the status type and the public names, and ".driver_types" the types
whose class is the driver's.
"""

import marshal
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from . import model
from .datatypes import DataTypes, Spec
from .functions import Functions
from .model import Declaration, GenerationError
from .naming import Naming, snake_case
from .overrides import Overrides

Table = dict[str, Spec]


def build(folder: Path, library: str) -> Table:
    """Raises GenerationError with every unclassified pointer and every unused override."""
    facts = model.read_sources(folder)["libraries"][library]
    declarations = model.read_declarations(folder, library)
    overrides = Overrides(model.read_overrides(folder, library))
    naming = Naming(facts.get("prefix"), overrides)
    problems: list[str] = []
    variants: dict[str, dict[int, Spec]] = {}
    names: dict[str, tuple[str, str]] = {}
    for line in sorted({line for declaration in declarations for line in declaration["lines"]}):
        on_line = [
            d for d in declarations if line in d["lines"] and not overrides.entry("left_out", d["name"])
        ]
        on_line += _enums_of_macros(on_line, overrides)
        types = DataTypes(on_line, overrides, naming)
        functions = Functions(types, overrides, naming, facts["status"])
        for declaration in on_line:
            try:
                for name, entry in _entries(declaration, types, functions, overrides):
                    variants.setdefault(name, {})[line] = entry
                names |= _public_names(declaration, types, naming)
            except GenerationError as error:
                problems.append(str(error))
    table = {name: _merged(by_line) for name, by_line in variants.items()}
    names |= {name: ("extra", name) for name in overrides.section("extras")}
    table[".driver_types"] = ("library", overrides.section("driver_types"))
    table[".library"] = ("library", types.status(facts["status"]), naming.is_snake, names)
    problems += [
        f"{argument[2][1]} keys a value, so it needs [values.{argument[2][1]}]"
        for function in functions_of(table)
        for argument in function[6]
        if argument[2][0] == "keyed" and f"{argument[2][1]}.values" not in table
    ]
    problems += [f"the override {name} is unused" for name in overrides.unused()]
    if problems:
        raise GenerationError("\n  ".join([f"overrides/{library}.toml:", *dict.fromkeys(problems)]))
    return table


def _entries(
    declaration: Declaration, types: DataTypes, functions: Functions, overrides: Overrides
) -> Iterator[tuple[str, Spec]]:
    name = declaration["name"]
    if declaration["kind"] == "constant":
        yield name, ("constant", declaration["value"])
    elif declaration["kind"] == "function":
        yield name, functions.entry(declaration)
    else:
        yield name, types.entry(declaration)
        if overrides.has("bits", name):
            bits = {member: overrides.member("bits", name, member) for member in declaration["members"]}
            for member, size in bits.items():
                if size is None:
                    raise GenerationError(f"{member} needs a size under [bits.{name}]")
            yield f"{name}.bits", ("bits", bits)
        if overrides.has("values", name):
            yield f"{name}.values", ("values", functions.value_types(declaration))


def _public_names(declaration: Declaration, types: DataTypes, naming: Naming) -> dict[str, tuple[str, str]]:
    """Public name -> (what it is, its key in the table)."""
    name, kind = declaration["name"], declaration["kind"]
    if naming.is_snake and kind == "typedef":
        return {}  # its struct or enum goes by its name, and its handle is a plain int
    public = naming.declaration(types.spelling(name), kind)
    if public and naming.is_snake and kind == "struct":
        return {
            public: ("entry", name),
            types.dtype_name(name, f"{snake_case(public)}_dtype"): ("dtype", name),
        }
    return {public: ("entry", name)} if public else {}


def _enums_of_macros(declarations: list[Declaration], overrides: Overrides) -> Iterator[Declaration]:
    """Gathers macros into the enums that [macro_enums] lists."""
    constants = {d["name"]: d["value"] for d in declarations if d["kind"] == "constant"}
    for declaration in declarations:
        constants |= declaration.get("members", {})
    for name, patterns in overrides.section("macro_enums").items():
        members: dict[str, Any] = {}
        for pattern in patterns:
            found = {macro: value for macro, value in constants.items() if fnmatchcase(macro, pattern)}
            if not found:
                raise GenerationError(f"macro_enums.{name}: no macro matches {pattern}")
            members |= dict(sorted(found.items(), key=lambda member: member[1]))
        yield {"kind": "enum", "name": name, "type": "int", "members": members}


def _merged(by_line: dict[int, Spec]) -> Spec:
    """One entry where it can serve every line, since using it then leaves the line unsettled."""
    newest, *older = [by_line[line] for line in sorted(by_line, reverse=True)]
    if all(entry == newest for entry in older):
        return newest
    if newest[0] == "enum":
        members = dict(newest[2])
        if all(members.setdefault(name, value) == value for entry in older for name, value in entry[2]):
            return (*newest[:2], tuple(members.items()))
    if newest[0] in ("values", "bits") and all(entry[1].items() <= newest[1].items() for entry in older):
        return newest
    return ("lines", by_line)


def functions_of(table: Table) -> Iterator[Spec]:
    for entry in table.values():
        for variant in entry[1].values() if entry[0] == "lines" else [entry]:
            if variant[0] == "function":
                yield variant


def serialize(table: Table) -> bytes:
    """Each entry is packed on its own, so that importing unpacks only the names in use."""
    return marshal.dumps({name: marshal.dumps(entry, 2) for name, entry in table.items()}, 2)
