"""What a library's headers declare, read afresh: nothing here comes from the model or the generator's reader."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from generator import model, wheels

SOURCES = model.read_sources(model.MODEL)
# To audit another processor: its GNU triplet. AUDIT_PYTHON then names a Python that runs its code.
CROSS = os.environ.get("AUDIT_TARGET")
CC = f"{CROSS}-gcc" if CROSS else "cc"
PER_THREAD = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"
TARGETS = [
    (library, int(line))
    for library in model.bound_libraries(model.MODEL)
    for line in SOURCES["libraries"][library].get("lines", SOURCES["lines"])
]


@dataclass(eq=False)
class CType:
    kind: str  # int, bool, float, record, pointer, array, void or function
    size: int = 0
    signed: bool = False
    const: bool = False
    target: "CType | None" = None  # of a pointer or an array
    fields: dict = field(default_factory=dict)  # name -> (offset, CType)
    members: tuple = ()  # the values of an enum


@dataclass
class Parameter:
    name: str
    spelling: str
    type: CType


@dataclass
class Prototype:
    result: Parameter
    parameters: list[Parameter]
    comment: str

    def said_of(self, name):
        """The comment's entry for one parameter."""
        found = re.search(
            rf"[\\@]param\s*(\[[^]]*\])?\s*{name}\b(.*?)(?=[\\@](param|return)|\*\s*\*|\Z)",
            self.comment,
            re.S,
        )
        return f"{found[1] or ''}{found[2]}" if found else ""


@dataclass
class Header:
    functions: dict = field(default_factory=dict)  # symbol -> Prototype
    per_thread_functions: dict = field(default_factory=dict)  # the symbols that PER_THREAD adds
    inline: set = field(default_factory=set)  # the wrappers that PER_THREAD adds around a plain symbol
    types: dict = field(default_factory=dict)  # typedef name or tag -> CType
    tags: dict = field(default_factory=dict)  # a name that C knows only as a tag -> its keyword
    enums: list = field(default_factory=list)  # each {member: (value, comment)}


def includes(library):
    return "".join(f"#include <{name}>\n" for name in SOURCES["libraries"][library]["headers"])


def flags(library, line):
    folders = wheels.fetch_headers(SOURCES["lines"][str(line)], model.MODEL.parent / "build" / "headers")
    defines = SOURCES["libraries"][library].get("defines", ())
    given = [*(f"-I{folder}" for folder in folders), *(f"-D{macro}" for macro in defines)]
    if library == "runtime":  # on Arm, cuda_gl_interop.h leaves it to the program to include OpenGL
        given += ["-include", "GL/gl.h", "-DGL_VERSION"]
    return given


def declarations(library, line):
    return [d for d in model.read_declarations(model.MODEL, library) if line in d["lines"]]


def read(library, line):
    from clang.cindex import CursorKind, Index  # the processes that only load a pickled Header do without it

    facts = SOURCES["libraries"][library]
    own = {Path(name).name for name in (*facts["headers"], *facts.get("also", ()))}
    builtin = subprocess.check_output([CC, "-print-file-name=include"], text=True).strip()
    keywords = {
        CursorKind.STRUCT_DECL: "struct",
        CursorKind.UNION_DECL: "union",
        CursorKind.ENUM_DECL: "enum",
    }
    header, typedefs = Header(), set()

    def parse(*extra):
        arguments = [*flags(library, line), "-isystem", builtin, *extra]
        if CROSS:
            arguments += [f"--target={CROSS}", f"--sysroot=/usr/{CROSS}"]
        return Index.create().parse("audit.c", arguments, [("audit.c", includes(library))]).cursor

    def is_own(cursor):
        return Path(cursor.location.file.name).name in own

    def is_exported(cursor):
        return cursor.kind == CursorKind.FUNCTION_DECL and is_own(cursor) and not cursor.is_definition()

    def visit(parent, records):
        for cursor in parent.get_children():
            if is_exported(cursor):
                header.functions.setdefault(cursor.spelling, _prototype(cursor, records))
            elif cursor.kind == CursorKind.TYPEDEF_DECL:
                typedefs.add(cursor.spelling)
                header.types[cursor.spelling] = _ctype(cursor.type, records)
            elif cursor.kind in keywords:
                header.tags[cursor.spelling] = keywords[cursor.kind]
                header.types.setdefault(cursor.spelling, _ctype(cursor.type, records))
                members = [m for m in cursor.get_children() if m.kind == CursorKind.ENUM_CONSTANT_DECL]
                if members and is_own(cursor):
                    header.enums.append({m.spelling: (m.enum_value, _comment(m)) for m in members})
                visit(cursor, records)

    visit(parse(), {})
    header.tags = {name: word for name, word in header.tags.items() if name not in typedefs}
    records = {}
    for cursor in parse(PER_THREAD).get_children():
        if cursor.kind == CursorKind.FUNCTION_DECL and cursor.is_definition():
            header.inline.add(cursor.spelling)
        elif is_exported(cursor) and cursor.spelling not in header.functions:
            header.per_thread_functions[cursor.spelling] = _prototype(cursor, records)
    return header


def _comment(cursor):
    return cursor.raw_comment or ""


def _prototype(function, records):
    def parameter(name, ctype):
        return Parameter(name, ctype.spelling, _ctype(ctype, records))

    parameters = [parameter(a.spelling, a.type) for a in function.get_arguments()]
    for each in parameters:
        if each.type.kind == "array":
            each.type = CType("pointer", 8, target=each.type.target)
    return Prototype(parameter("", function.result_type), parameters, _comment(function))


def _ctype(ctype, records):
    ctype = ctype.get_canonical()
    kind, const = ctype.kind.name, ctype.is_const_qualified()
    if kind in ("VOID", "FUNCTIONPROTO", "FUNCTIONNOPROTO"):
        return CType("void" if kind == "VOID" else "function", const=const)
    size = max(ctype.get_size(), 0)
    if kind == "POINTER":
        return CType("pointer", size, const=const, target=_ctype(ctype.get_pointee(), records))
    if kind.endswith("ARRAY"):
        return CType("array", size, const=const, target=_ctype(ctype.element_type, records))
    if kind == "RECORD":
        key = ctype.get_declaration().hash, const
        if key not in records:
            records[key] = CType("record", size, const=const)
            records[key].fields.update(_fields(ctype, 0, records))
        return records[key]
    if kind == "ENUM":
        enum = ctype.get_declaration()
        if (key := (enum.hash, const)) not in records:  # every function returns one, and reading it is slow
            members = tuple(m.enum_value for m in enum.get_children() if m.kind.name == "ENUM_CONSTANT_DECL")
            records[key] = CType("int", size, min(members) < 0, const, members=members)
        return records[key]
    if kind in ("FLOAT", "DOUBLE", "LONGDOUBLE", "BOOL"):
        return CType("bool" if kind == "BOOL" else "float", size, const=const)
    return CType("int", size, signed=not kind.startswith("U") and kind != "CHAR_U", const=const)


def _fields(record, base, records):
    for member in record.get_canonical().get_fields():
        offset = base + member.get_field_offsetof() // 8
        if member.spelling.isidentifier():
            yield member.spelling, (offset, _ctype(member.type, records))
        else:
            yield from _fields(member.type, offset, records)
