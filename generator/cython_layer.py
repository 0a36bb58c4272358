"""Writes the Cython layer: a table and a .pxd file for each `cy*` module, and the C entry points."""

import marshal
from collections.abc import Iterator
from pathlib import Path

from . import cython_pxd, model
from .cython_api import Api
from .model import GenerationError
from .overrides import Overrides

# What makes an entry point. The lines share one where they agree on all of it.
Entry = tuple[str, str, int]  # the function's name, its shape, and what it returns with an exception


def files(folder: Path) -> dict[str, bytes]:
    """By their paths. Raises GenerationError for an unused override."""
    overrides = Overrides(model.read_overrides(folder, "cython"))
    sources = model.read_sources(folder)
    lines = [int(line) for line in sources["lines"]]
    slots: dict[Entry, int] = {}
    made = {f"pxd/{line}/cuda/bindings/__init__.pxd": b"" for line in lines}
    for library in sources["libraries"]:
        declarations = model.read_declarations(folder, library)
        by_line = {}
        for line in lines:
            api = Api(library, line, declarations, overrides)
            made[f"pxd/{line}/cuda/bindings/cy{library}.pxd"] = cython_pxd.text(api).encode()
            by_line[line] = tuple(_rows(api, slots))
        is_one = len(set(by_line.values())) == 1  # then importing the module leaves the line unsettled
        made[f"tables/cy{library}.table"] = marshal.dumps({None: by_line[lines[0]]} if is_one else by_line, 2)
    if unused := [name for name in overrides.unused() if not name.startswith("libraries.")]:
        raise GenerationError(f"overrides/cython.toml: these are unused: {', '.join(unused)}")
    return made | {"cython_entries.c": _source(list(slots)).encode()}


def _rows(api: Api, slots: dict[Entry, int]) -> Iterator[tuple[object, ...]]:
    """cupola.bindings._capsules reads these."""
    for name, function in sorted(api.functions.items()):
        shape = "" if function.get("by_hand") else api.shape(function)
        slot = slots.setdefault((name, shape, api.failure(function)[1]), len(slots))
        binding = [function.get(key) for key in ("name", "symbol", "per_thread_symbol", "since")]
        yield name, api.signature(function), slot, *binding


def _source(entries: list[Entry]) -> str:
    """Each entry point is a load, a test and a jump. All that is rare is in one function for each shape."""
    rows = ["/* Generated from the model; do not edit. */", '#include "entries.h"', ""]
    rows += [f"const int slot_count = {len(entries)};", f"_Atomic(Symbol) slots[{len(entries)}];"]
    kinds = sorted({(shape, failure) for _, shape, failure in entries if shape})
    for code in sorted({code for shape, _ in kinds for code in shape.split() if code[0] == "s"}):
        size, align = code[1:].split("a")
        rows.append(f"typedef struct {{ _Alignas({align}) char bytes[{size}]; }} {code};")
    macros = {}
    for index, (shape, failure) in enumerate(kinds):
        macros[shape, failure] = f"ENTRY{index}"
        rows += _shape(index, shape, failure)
    rows += [f"{macros[entry[1:]]}({slot})" for slot, entry in enumerate(entries) if entry[1]]
    rows.append("\nconst Symbol entries[] = {")
    rows += [
        f"    (Symbol){f'entry{slot}' if shape else name}," for slot, (name, shape, _) in enumerate(entries)
    ]
    return "\n".join([*rows, "};", ""])


def _shape(index: int, shape: str, failure: int) -> list[str]:
    result, *codes = shape.split()
    parameters = [f"{code} a{i}" for i, code in enumerate(codes)]
    values = [f"a{i}" for i in range(len(codes))]
    give = "" if result == "v" else "return "
    call = f"{give}(({result} (*)({', '.join(codes) or 'void'}))f)({', '.join(values)});"
    if result[0] == "s":
        fail = f"{result} failed; memset(&failed, {failure}, sizeof failed); return failed;"
    else:
        fail = "return;" if result == "v" else f"return ({result}){failure};"
    first = f"{give}first{index}({', '.join([*values, 'slot'])});"
    return [
        f"RARE static {result} first{index}({', '.join([*parameters, 'int slot'])}) "
        f"{{ Symbol f = resolve(slot); if (!f) {{ {fail} }} {call} }}",
        f"#define ENTRY{index}(slot) static {result} entry##slot({', '.join(parameters) or 'void'}) "
        f"{{ Symbol f = BOUND(slot); if (f) {call} else {first} }}",
    ]
