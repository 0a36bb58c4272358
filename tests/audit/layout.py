"""Has the C compiler confirm each fact in the model, as one static assertion a line."""

import re
import subprocess

from .header import CC, PER_THREAD, flags, includes

_PRELUDE = """
#include <stddef.h>
#define SAME(a, b) __builtin_types_compatible_p(__typeof__(a) *, __typeof__(b) *)
#define TEXT(name) #name
#define LINKS_TO(name, symbol) (__builtin_strcmp(TEXT(name), symbol) == 0)
"""


def audit(library, line, header, declarations):
    """What the compiler denies, and what the headers have that the model lacks."""
    spell = _speller(header, declarations)
    facts = [fact for declaration in declarations for fact in _facts(declaration, spell)]
    per_thread = [_per_thread_fact(d, header) for d in declarations if d["kind"] == "function"]
    return [
        *_denied(library, line, facts),
        *_denied(library, line, per_thread, PER_THREAD),
        *_missing(header, declarations),
    ]


def record_named(header, name):
    """The header's struct for a name in the model, where `Parent.field` is the type of that field."""
    first, *path = name.split(".")
    record = header.types[first]
    for member in path:
        record = record.fields[member][1]
        while record.kind == "array":
            record = record.target
    return record


def _speller(header, declarations):
    """The model leaves `struct` and `enum` out of a type, and names the nameless after their field."""
    fields = {f"{d['name']}.{f[0]}": f[1] for d in declarations if d["kind"] == "struct" for f in d["fields"]}

    def word(name):
        parent, _, member = name.rpartition(".")
        if parent:
            return f"__typeof__((({word(parent)} *)0)->{member}{'[0]' * fields.get(name, '').count('[')})"
        return f"{header.tags[name]} {name}" if name in header.tags else name

    return lambda ctype: re.sub(r"[A-Za-z_][\w.]*", lambda match: word(match[0]), ctype)


def _is_number(expression, value):
    bits = f"(unsigned long long)({expression}) == {value % 2**64}ull"
    whole = f"(__builtin_classify_type({expression}) != __builtin_classify_type(0.0) || ({expression}) == {value})"
    return f"{bits} && (({expression}) > 0) == {int(value > 0)} && {whole}"


def _facts(declaration, spell):
    name = declaration["name"]
    match declaration["kind"]:
        case "constant":
            yield f"{name}: value", _is_number(name, declaration["value"])
        case "typedef":
            yield f"{name}: type", f"SAME({name}, {spell(declaration['type'])})"
        case "enum":
            yield f"{name}: type", f"SAME({spell(name)}, {declaration['type']})"
            for member, value in declaration["members"].items():
                yield f"{member}: value", _is_number(member, value)
        case "struct":
            yield f"{name}: size", f"sizeof({spell(name)}) == {declaration['size']}"
            yield f"{name}: alignment", f"_Alignof({spell(name)}) == {declaration['align']}"
            for member, ctype, offset in declaration["fields"]:
                yield f"{name}.{member}: offset", f"offsetof({spell(name)}, {member}) == {offset}"
                yield f"{name}.{member}: type", f"SAME((({spell(name)} *)0)->{member}, {spell(ctype)})"
        case "function":
            arguments = ", ".join(spell(ctype) for _, ctype in declaration["args"]) or "void"
            yield f"{name}: prototype", f"SAME({name}, {spell(declaration['result'])} ({arguments}))"
            yield f"{name}: symbol", f'LINKS_TO({name}, "{declaration["symbol"]}")'
        case kind:
            raise AssertionError(f"{name}: the audit does not know how to confirm a {kind}")


def _per_thread_fact(function, header):
    """An inline wrapper is no symbol, so the model must then have only the plain one."""
    name, own = function["name"], function.get("per_thread_symbol")
    symbols = (
        {own} - header.inline
        if own
        else {function["symbol"], *(s for s in header.inline if s.startswith(name))}
    )
    tests = [f'LINKS_TO({name}, "{symbol}")' for symbol in symbols]
    return f"{name}: per-thread symbol", " || ".join(tests) or "0"


def _denied(library, line, facts, *extra):
    rows = "".join(f'_Static_assert({test}, "");\n' for _, test in facts)
    quiet = ["-w", "-ftrack-macro-expansion=0", "-fno-diagnostics-show-caret"]
    done = subprocess.run(
        [CC, "-fsyntax-only", *quiet, *flags(library, line), *extra, "-xc", "-"],
        input=f'{includes(library)}{_PRELUDE}#line 1 "facts"\n{rows}',
        capture_output=True,
        text=True,
    )
    numbers = sorted({int(number) for number in re.findall(r"^facts:(\d+):\d+: error", done.stderr, re.M)})
    return [facts[number - 1][0] for number in numbers] or ([done.stderr] if done.returncode else [])


def _missing(header, declarations):
    members = {member for d in declarations for member in d.get("members", ())}
    symbols = {d.get(key) for d in declarations for key in ("name", "symbol", "per_thread_symbol")}
    for name in (*header.functions, *header.per_thread_functions):
        if name not in symbols and not name.startswith("_"):
            yield f"{name}: not in the model"
    for enum in header.enums:
        yield from (f"{member}: not in the model" for member in enum if member not in members)
    for struct in (d for d in declarations if d["kind"] == "struct"):
        for member in record_named(header, struct["name"]).fields.keys() - {f[0] for f in struct["fields"]}:
            yield f"{struct['name']}.{member}: not in the model"
