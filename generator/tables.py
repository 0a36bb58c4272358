"""Builds the table that cupola.bindings reads: one entry per name, both lines merged."""

import marshal
from collections.abc import Iterator
from pathlib import Path

from . import model
from .datatypes import DataTypes, Spec
from .functions import Functions
from .model import Declaration, GenerationError
from .overrides import Overrides

Table = dict[str, Spec]


def build(folder: Path, library: str) -> Table:
    """Raises GenerationError with every unclassified pointer and every unused override."""
    sources = model.read_sources(folder)
    declarations = model.read_declarations(folder, library)
    sections = model.read_overrides(folder, library)
    overrides = Overrides(sections)
    problems: list[str] = []
    variants: dict[str, dict[int, Spec]] = {}
    for line in map(int, sources["lines"]):
        on_line = [declaration for declaration in declarations if line in declaration["lines"]]
        types = DataTypes(on_line, overrides)
        functions = Functions(types, overrides, sources["libraries"][library]["status"])
        for declaration in on_line:
            if overrides.entry("waiting", declaration["name"]):
                continue
            try:
                for name, entry in _entries(declaration, types, functions, set(sections.get("values", ()))):
                    variants.setdefault(name, {})[line] = entry
            except GenerationError as error:
                problems.append(str(error))
    table = {name: _merged(by_line) for name, by_line in variants.items()}
    table[".status"] = ("alias", sources["libraries"][library]["status"])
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
    declaration: Declaration, types: DataTypes, functions: Functions, keys: set[str]
) -> Iterator[tuple[str, Spec]]:
    name = declaration["name"]
    if declaration["kind"] == "constant":
        yield name, ("constant", declaration["value"])
    elif declaration["kind"] == "function":
        yield name, functions.entry(declaration)
    else:
        yield name, types.entry(declaration)
        if name in keys:
            yield f"{name}.values", ("values", functions.value_types(declaration))


def _merged(by_line: dict[int, Spec]) -> Spec:
    """One entry where it can serve every line, since using it then leaves the line unsettled."""
    newest, *older = [by_line[line] for line in sorted(by_line, reverse=True)]
    if all(entry == newest for entry in older):
        return newest
    if newest[0] == "enum":
        members = dict(newest[2])
        if all(members.setdefault(name, value) == value for entry in older for name, value in entry[2]):
            return (*newest[:2], tuple(members.items()))
    if newest[0] == "values" and all(entry[1].items() <= newest[1].items() for entry in older):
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
