"""Writes the .pxd file of a `cy*` module."""

import itertools
import keyword
import re
from collections.abc import Iterator

from .cython_api import LOADING_ERROR, Api
from .model import Declaration

_HEAD = """\
# Generated from Cupola's model; do not edit.
# cython: language_level=3

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
"""
_RESERVED = {*keyword.kwlist, "include", "cdef", "ctypedef", "cimport", "print", "exec"}


def text(api: Api) -> str:
    rows, was_external = [_HEAD + api.facts.get("preamble", "")], False
    for is_external, block in (*_opaque(api), *_types(api), *_constants(api)):
        if is_external and not (was_external and api.header):
            rows.append(f'cdef extern from "{api.header}":' if api.header else "cdef extern from *:")
        rows += [f"    {row}" if is_external else row for row in block]
        was_external = is_external
    rows += ["", api.facts.get("postscript", "")]
    for name, function in sorted(api.functions.items()):
        arguments = ", ".join(_declare(ctype, _unreserved(argument)) for argument, ctype in function["args"])
        rows.append(
            f"cdef {_declare(function['result'], name)}({arguments}) {api.failure(function)[0]} nogil"
        )
    return "\n".join([*rows, ""])


def _unreserved(name: str) -> str:
    return f"{name}_" if name in _RESERVED else name


def _declare(ctype: str, name: str) -> str:
    ctype = re.sub(r"\.(?=\w)", "__", ctype).replace("_Bool", "bool").replace("(void)", "()")
    if "(*)" in ctype:
        return ctype.replace("(*)", f"(*{name})", 1)
    element, bracket, lengths = ctype.partition("[")
    return f"{element}{'' if element.endswith('*') else ' '}{name}{bracket}{lengths}"


def _opaque(api: Api) -> Iterator[tuple[bool, list[str]]]:
    for name in sorted(api.opaque) if api.header else ():
        yield True, [f"cdef struct {name}:", "    pass"]


def _in_order(api: Api) -> Iterator[Declaration]:
    """Each type after those that it uses. A struct may point to itself."""
    seen = set()

    def visit(name: str) -> Iterator[Declaration]:
        if name in api.types and name not in seen:
            seen.add(name)
            declaration = api.types[name]
            used = [declaration.get("type", ""), *(field[1] for field in declaration.get("fields", ()))]
            for word in re.findall(r"[\w.]+", " ".join(used)):
                yield from visit(word)
            yield declaration

    for name in sorted(api.types, key=lambda name: api.types[name]["kind"] == "typedef"):
        yield from visit(name)


def _types(api: Api) -> Iterator[tuple[bool, list[str]]]:
    writers = {"enum": _enum, "struct": _struct, "typedef": _typedef}
    for declaration in _in_order(api):
        yield api.is_external(declaration["name"]), list(writers[declaration["kind"]](api, declaration))


def _named(api: Api, name: str) -> str:
    return name if api.is_external(name) or api.is_mangled(name) else f'{name} "{name}"'


def _enum(api: Api, enum: Declaration) -> Iterator[str]:
    name, members = enum["name"], enum["members"]
    if not api.header and any(function["result"] == name for function in api.functions.values()):
        members = members | {api.facts["failure"]: LOADING_ERROR}
    yield f"{'cdef' if api.keyword(name) else 'ctypedef'} enum {_named(api, name)}:"
    for member, value in members.items():
        c_name = "" if api.header else f' "{member}"'
        yield f"    {member}" if api.is_external(name) else f"    {member}{c_name} = {value}"
    if enum.get("tag", name) not in api.types:
        yield f"ctypedef {name} {enum['tag']}" + f' "{name}"' * api.is_external(name)


def _struct(api: Api, struct: Declaration) -> Iterator[str]:
    name = struct["name"].replace(".", "__")
    if api.is_external(struct["name"]) and struct.get("is_nested"):
        name += f' "{_c_name(api, struct["name"])}"'
    elif not struct.get("is_nested"):
        name = _named(api, name)
    if api.is_external(struct["name"]) and not api.header:
        yield f'"""typedef struct {{ {" ".join(_c_fields(struct))} }} {struct["name"]};"""'
    kind = "union" if struct.get("is_union") else "struct"
    yield f"{'cdef' if api.keyword(struct['name']) else 'ctypedef'} {kind} {name}:"
    for field, ctype, _ in struct["fields"]:
        yield "    " + _declare(ctype, f'{field}_ "{field}"' if field in _RESERVED else field)


def _c_fields(struct: Declaration) -> Iterator[str]:
    for _, group in itertools.groupby(struct["fields"], key=lambda field: field[2]):
        fields = [f"{_declare(ctype, field)};" for field, ctype, _ in group]
        yield fields[0] if len(fields) == 1 else f"union {{ {' '.join(fields)} }};"


def _c_name(api: Api, name: str) -> str:
    """A nested struct has no name that both C and C++ accept, so it goes by a field that has its type."""
    if not api.types[name].get("is_nested"):
        return f"{api.keyword(name)} {name}".lstrip()
    owner, field, ctype = next(
        (owner, field, ctype)
        for owner, declaration in api.types.items()
        for field, ctype, _ in declaration.get("fields", ())
        if ctype.partition("[")[0] == name
    )
    return f"__typeof__((({_c_name(api, owner)} *)0)->{field}{'[0]' * ctype.count('[')})"


def _typedef(api: Api, typedef: Declaration) -> Iterator[str]:
    ctype = typedef["type"]
    if not api.header and ctype.removesuffix(" *") in api.opaque:
        ctype = "void *"
    declared = _declare(ctype, typedef["name"])
    yield f"ctypedef {declared}" + ("" if api.header else f' "{typedef["name"]}"')


def _constants(api: Api) -> Iterator[tuple[bool, list[str]]]:
    members = {member for declaration in api.types.values() for member in declaration.get("members", ())}
    blocks = []
    for name, value in api.constants.items():
        if name in members:
            continue
        if api.overrides.entry("from_header", name):
            blocks.append((True, [f"enum: {name}"]))
        elif -(2**31) <= value < 2**31:
            blocks.append((False, [f"cdef enum: {name} = {value}"]))
        else:  # too wide for an enum
            ctype, suffix = ("uint32_t", "U") if 0 < value < 2**32 else ("uint64_t", "ULL")
            blocks.append((True, [f'const {ctype} {name} "{value % 2**64}{suffix}"']))
    yield from sorted(blocks)
