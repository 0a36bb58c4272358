"""Reads a module's .pxd file as the compiler of a client would: with Cython itself. Runs in a child."""

import functools
import json
import os
import sys
from typing import Any

from Cython.Compiler import Errors, Main, Options

from ._constants import evaluate, expression
from ._types import Types, fields_of


class _Context(Main.Context):  # type: ignore[misc]
    """Also finds the `files` of a package that picks its folder when it is imported."""

    files: dict[str, str]

    def find_pxd_file(self, qualified_name: str, *arguments: Any, **options: Any) -> Any:
        return super().find_pxd_file(qualified_name, *arguments, **options) or self.files.get(qualified_name)

    def process_pxd(self, *arguments: Any) -> Any:
        """Cython prints a crash of its own and goes on with half the file, so that is made an error."""
        error, result = super().process_pxd(*arguments)
        if isinstance(error, Errors.CompileError):
            Errors.report_error(error)
        return error, result


@functools.cache
def _context(search: str) -> Any:
    """It is kept, so that a file that many modules cimport is parsed once."""
    settings = json.loads(search)
    values: dict[str, Any] = {}
    for definition in settings["define"]:
        values = Options.parse_compile_time_env(definition, values)
    Errors.init_thread()
    options = Options.CompilationOptions(
        Options.default_options,
        include_path=settings["include"] + sys.path,  # Cython alone would not follow a relative cimport there
        compile_time_env=values,
        language_level=3,
        cplus=True,
    )
    context = _Context.from_options(options)
    context.files = settings["files"]
    return context


def _members(enum: Any, constants: dict[str, int | str]) -> dict[str, int | str | None]:
    """The members' values, which are added to `constants`. None is a value that only the header knows."""
    members: dict[str, int | str | None] = {}
    value: int | str | None = -1
    for entry in enum.enum_values:
        if node := entry.value_node:
            value = evaluate(expression(node), constants)
        elif enum.visibility == "extern":
            value = None
        else:
            value = value + 1 if isinstance(value, int) else f"{value} + 1"
        members[str(entry.name)] = value
        if value is not None:
            constants[str(entry.cname)] = value
    return members


def _enums(scope: Any) -> list[Any]:
    return [
        entry for entry in scope.sue_entries if entry.type.is_enum or entry.type.is_cpp_enum or not entry.name
    ]


def _specialised(scope: Any) -> list[Any]:
    """The C functions or methods in their order, with each fused one replaced by its specialisations."""
    for entry in scope.cfunc_entries[:]:
        if entry.type.is_fused:
            entry.type.get_all_specialized_function_types()
    return [entry for entry in scope.cfunc_entries if not entry.is_inherited]


def _exported_name(entry: Any) -> str:
    """A specialisation has the name `__pyx_fuse_0f` under every Cython, and also `f[int]` from 3.3."""
    return str(getattr(entry, "legacy_capi_name", None) or entry.name)


def _struct(kind: Any, types: Types) -> dict[str, Any]:
    record: dict[str, Any] = {"fields": [[types.spell(e.type), str(e.name)] for e in fields_of(kind)]}
    if kind.is_struct_or_union:
        return {"kind": "packed struct" if kind.packed else str(kind.kind), **record, **types.layout(kind)}
    if kind.is_cpp_class:
        record["kind"], bases = "cppclass", kind.base_classes
        methods = [entry for entry in kind.scope.var_entries if entry.type.is_cfunction] if kind.scope else []
    else:
        record |= {"kind": "class", **types.layout(kind)}
        bases = [kind.base_type] if kind.base_type else []
        methods = _specialised(kind.scope) if kind.scope else []
        if kind.is_final_type:
            record["final"] = True
    if bases:
        record["base"] = ", ".join(map(types.spell, bases))
    record["methods"] = []
    for entry in methods:
        method = {"name": _exported_name(entry), **types.call(entry.type)}
        if entry.is_final_cmethod and "final" not in record and types.version > 1:
            method["final"] = True
        record["methods"].append(method)
    return record


def _read(context: Any, scope: Any, wanted: list[str], version: int) -> dict[str, Any]:
    constants: dict[str, int | str] = {}
    for _, other in context.pxds.values():  # each comes after those that it cimports
        for enum in _enums(other):
            _members(enum, constants)
    types = Types(scope, constants, version)
    found: dict[str, Any] = {"declarations": {}, "structs": {}, "enums": {}, "typedefs": {}}

    for entry in _specialised(scope):
        if entry.defined_in_pxd and not entry.inline_func_in_pxd:
            found["declarations"][_exported_name(entry)] = types.call(entry.type)
    for entry in scope.var_entries:
        if entry.defined_in_pxd and entry.visibility != "extern":
            found["declarations"][str(entry.name)] = {"type": types.spell(entry.type)}

    # A type that has moved to another file is still there for clients if this one cimports it.
    moved = set(wanted)
    named = [
        (name, entry)
        for name, entry in scope.entries.items()
        if entry.is_type and (entry.scope is scope or name in moved)
    ]
    for name, entry in named + [("", entry) for entry in _enums(scope) if not entry.name]:
        kind = entry.type
        if not name or (not kind.is_typedef and (kind.is_enum or kind.is_cpp_enum)):
            prefix = f"{name}." if kind.is_cpp_enum else ""
            members = {prefix + key: value for key, value in _members(entry, constants).items()}
            found["enums"].setdefault(str(name), {}).update(members)
            if kind.is_cpp_enum:
                found["typedefs"][str(name)] = types.spell(kind.underlying_type)
        elif kind.is_fused or name.startswith("__pyx_") or (kind.is_ctuple and not kind.is_typedef):
            continue
        elif kind.is_typedef:
            found["typedefs"][str(name)] = types.spell(kind.typedef_base_type)
        elif kind.is_struct_or_union or (
            (kind.is_extension_type or kind.is_cpp_class) and (entry.visibility != "extern" or name in moved)
        ):
            found["structs"][str(name)] = _struct(kind, types)
            if entry.visibility == "extern":
                found["structs"][str(name)]["extern"] = True
    # So is an enum member that is now cimported, or declared as a constant of the header.
    for name in sorted(moved.difference(*found["enums"].values())):
        if (entry := scope.entries.get(name)) and not entry.is_type:
            found["enums"].setdefault("", {})[name] = constants.get(entry.cname)
    return found


def declarations(module: str, search: str, wanted: list[str], version: int) -> dict[str, Any] | None:
    """The sections that come from the .pxd file, or {"error": why not}, or None if there is no such file.

    `search` is JSON, with the "include" folders, the names to "define" and the package's .pxd "files".
    `version` is that of the snapshot to compare with, and 0 if it has none.
    """
    context = _context(search)
    if not context.find_pxd_file(module, None):
        return None
    with Errors.local_errors(ignore=True) as errors:
        scope = context.find_module(module, pos=(Main.FileSourceDescriptor(os.devnull), 1, 0))
    if not errors:
        return _read(context, scope, wanted, version)
    _context.cache_clear()  # it would take the half-read files for sound
    source, line, _ = errors[0].position or (None, 0, 0)
    where = f"{os.path.basename(source.get_description())}, line {line}: " if source else ""
    return {"error": where + " ".join(errors[0].message_only.split())[:400]}
