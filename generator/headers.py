"""Reads one library's headers with libclang. Keeps names, values, types and layouts, never prose."""

import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from clang.cindex import Cursor, CursorKind, Diagnostic, Index, TranslationUnit, Type, TypeKind

from .model import Declaration, GenerationError

_RECORDS = (CursorKind.STRUCT_DECL, CursorKind.UNION_DECL)
_VERSIONED = re.compile(r"_v\d+$")


@cache
def _compiler_headers() -> str:
    """The libclang wheel has no stddef.h, so borrow the C compiler's."""
    return subprocess.check_output(["cc", "-print-file-name=include"], text=True).strip()


def _is_named(cursor: Cursor) -> bool:
    return bool(cursor.spelling.isidentifier())


class Headers:
    """The declarations of one library on one CUDA line."""

    def __init__(self, library: dict[str, Any], include: list[Path]) -> None:
        self._library = library
        self._flags = [f"-I{folder}" for folder in include] + ["-isystem", _compiler_headers()]
        self._flags += [f"-D{macro}" for macro in library.get("defines", ())]
        modelled = {Path(header).name for header in (*library["headers"], *library.get("also", ()))}
        unit = self._parse("")
        errors = [str(d) for d in unit.diagnostics if d.severity >= Diagnostic.Error]
        if errors:
            raise GenerationError("\n".join(errors))
        self._cursors = [
            cursor
            for cursor in unit.cursor.get_children()
            if cursor.location.file and Path(cursor.location.file.name).name in modelled
        ]
        # An enum goes by its first typedef (CUresult), not by its tag (cudaError_enum).
        self._enum_names: dict[str, str] = {}
        for typedef in self._of_kind(CursorKind.TYPEDEF_DECL):
            target = typedef.underlying_typedef_type.get_canonical()
            if target.kind == TypeKind.ENUM:
                self._enum_names.setdefault(target.get_declaration().spelling, typedef.spelling)

    def declarations(self) -> list[Declaration]:
        return [*self._constants(), *self._enums(), *self._structs(), *self._typedefs(), *self._functions()]

    def _parse(self, source: str, *flags: str) -> TranslationUnit:
        text = "".join(f"#include <{header}>\n" for header in self._library["headers"]) + source
        return Index.create().parse(
            "model.c",
            [*self._flags, "-ferror-limit=0", *flags],
            [("model.c", text)],
            TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
        )

    def _of_kind(self, *kinds: CursorKind) -> list[Cursor]:
        return [cursor for cursor in self._cursors if cursor.kind in kinds]

    def _spell(self, ctype: Type) -> str:
        text = re.sub(r"\benum (\w+)", lambda tag: self._enum_names.get(tag[1], tag[1]), ctype.spelling)
        return re.sub(r"\b(struct|union) ", "", text)

    def _macros(self) -> list[str]:
        macros = self._of_kind(CursorKind.MACRO_DEFINITION)
        return sorted({m.spelling for m in macros if len(list(m.get_tokens())) > 1 and m.spelling[0] != "_"})

    def _constants(self) -> Iterator[Declaration]:
        """Has the compiler evaluate each macro; those it cannot are not integers."""
        rows = (
            f"enum {{ value_{m} = (long long)({m}), positive_{m} = ({m}) > 0 }};\n" for m in self._macros()
        )
        unit = self._parse("".join(rows))
        failed = {d.location.line for d in unit.diagnostics if d.severity >= Diagnostic.Error}
        for enum in unit.cursor.get_children():
            members = list(enum.get_children()) if enum.kind == CursorKind.ENUM_DECL else []
            if members and members[0].spelling.startswith("value_") and enum.location.line not in failed:
                value = members[0].enum_value % 2**64 if members[1].enum_value else members[0].enum_value
                yield {"kind": "constant", "name": members[0].spelling[6:], "value": value}

    def _enums(self) -> Iterator[Declaration]:
        for enum in filter(Cursor.is_definition, self._of_kind(CursorKind.ENUM_DECL)):
            members = [m for m in enum.get_children() if m.kind == CursorKind.ENUM_CONSTANT_DECL]
            yield {
                "kind": "enum",
                "name": self._enum_names.get(enum.spelling, enum.spelling),
                "type": enum.enum_type.spelling,
                "members": {member.spelling: member.enum_value for member in members},
                **({"tag": enum.spelling} if enum.type.spelling != enum.spelling else {}),
            }

    def _structs(self) -> list[Declaration]:
        found: dict[str, Declaration] = {}
        for record in self._of_kind(*_RECORDS):
            if record.is_definition():
                self._add_struct(record.spelling, record.type, found)
                if record.type.spelling != record.spelling:  # C must spell it "struct x"
                    found[record.spelling]["is_tag"] = True
        return list(found.values())

    def _add_struct(self, name: str, ctype: Type, found: dict[str, Declaration]) -> None:
        found[name] = {
            "kind": "struct",
            "name": name,
            "size": ctype.get_size(),
            "align": ctype.get_align(),
            "fields": list(self._fields(name, ctype, 0, found)),
        }
        if ctype.get_canonical().get_declaration().kind == CursorKind.UNION_DECL:
            found[name]["is_union"] = True

    def _fields(
        self, owner: str, ctype: Type, base: int, found: dict[str, Declaration]
    ) -> Iterator[list[Any]]:
        """Members of an anonymous union join their parent; a nameless type is called `Parent.field`."""
        for field in ctype.get_canonical().get_fields():
            offset = base + field.get_field_offsetof() // 8
            if field.is_bitfield():
                raise GenerationError(f"{owner}.{field.spelling} is a bit field, which the model cannot hold")
            if not _is_named(field):
                yield from self._fields(owner, field.type, offset, found)
                continue
            spelling = self._spell(field.type)
            element, lengths = field.type, ""
            while element.kind == TypeKind.CONSTANTARRAY:
                element, lengths = element.get_array_element_type(), f"{lengths}[{element.get_array_size()}]"
            record = element.get_declaration()
            if record.kind in _RECORDS and record.lexical_parent.kind in _RECORDS:
                name = record.spelling if _is_named(record) else f"{owner}.{field.spelling}"
                self._add_struct(name, element, found)
                found[name]["is_nested"] = True
                spelling = name + lengths
            yield [field.spelling, spelling, offset]

    def _typedefs(self) -> Iterator[Declaration]:
        targets = {
            t.spelling: self._spell(t.underlying_typedef_type) for t in self._of_kind(CursorKind.TYPEDEF_DECL)
        }
        for macro in self._of_kind(CursorKind.MACRO_DEFINITION):
            if macro.spelling in self._library.get("type_macros", ()):
                targets[macro.spelling] = list(macro.get_tokens())[1].spelling
        for name, target in targets.items():
            if target != name:
                yield {"kind": "typedef", "name": name, "type": target}

    def _resolve(self, names: list[str], *flags: str) -> dict[str, Cursor]:
        """The function that a C program reaches by each name, after macros."""
        unit = self._parse("".join(f"void *use_{name} = (void *){name};\n" for name in names), *flags)
        return {
            variable.spelling[4:]: use.referenced
            for variable in unit.cursor.get_children()
            if variable.kind == CursorKind.VAR_DECL
            for use in variable.walk_preorder()
            if use.kind == CursorKind.DECL_REF_EXPR and use.referenced.kind == CursorKind.FUNCTION_DECL
        }

    def _functions(self) -> Iterator[Declaration]:
        declared = {function.spelling for function in self._of_kind(CursorKind.FUNCTION_DECL)}
        declared = {name for name in declared if not name.startswith("_")}
        names = sorted(declared.union(name for name in self._macros() if not name.isupper()))
        names = sorted(declared) if self._library.get("keep_version_suffixes") else names
        functions = self._resolve(names)
        per_thread = self._resolve(names, "-DCUDA_API_PER_THREAD_DEFAULT_STREAM")
        renamed = {f.spelling for name, f in functions.items() if f.spelling != name}
        releases = self._releases()
        for name, function in functions.items():
            if name in renamed and _VERSIONED.search(name):
                continue
            declaration = {"kind": "function", "name": name, "symbol": function.spelling}
            variant = per_thread.get(name, function)
            if variant.spelling != function.spelling and not variant.is_definition():  # inline: no symbol
                declaration["per_thread_symbol"] = variant.spelling
            base = _VERSIONED.sub("", function.spelling)
            if matches := releases.get((base, function.type.get_canonical().spelling)):
                declaration["since"] = min(matches) if base == function.spelling else max(matches)
            declaration["result"] = self._spell(function.result_type)
            declaration["args"] = [[a.spelling, self._spell(a.type)] for a in function.get_arguments()]
            yield declaration

    def _releases(self) -> dict[tuple[str, str], list[int]]:
        """The releases that introduced each (name, prototype), from the PFN_name_vNNNN typedefs."""
        releases: dict[tuple[str, str], list[int]] = {}
        if "versions" in self._library:
            for cursor in self._parse(f"#include <{self._library['versions']}>\n").cursor.get_children():
                match = re.fullmatch(r"PFN_(\w+)_v(\d{4,})", cursor.spelling)
                if match and cursor.kind == CursorKind.TYPEDEF_DECL:
                    prototype = cursor.underlying_typedef_type.get_canonical().get_pointee().spelling
                    releases.setdefault((match[1], prototype), []).append(int(match[2]))
        return releases
