"""Holds the classes and constants that users get to the layouts and values that the compiler confirmed."""

import ctypes
import importlib

from . import header as headers
from . import values
from .layout import record_named
from .values import expect


def audit(library, recorder, samples, note, line):
    module = importlib.import_module(library.module)
    checks = {"struct": _struct, "enum": _enum, "typedef": _typedef, "constant": _constant}
    for declaration in headers.declarations(library.name, line):
        name = declaration["name"]
        if declaration["kind"] in checks and name in library._table:
            note(name)
            try:
                yield from checks[declaration["kind"]](declaration, samples, recorder.header, module)
            except Exception as error:
                yield f"{name}: {error}"


def _constant(constant, samples, header, module):
    public = samples.library.public_name(constant["name"])
    if public in dir(module) and getattr(module, public) != constant["value"]:
        yield f"{constant['name']}: is {getattr(module, public)}"


def _enum(enum, samples, header, module):
    """In snake style a member has lost its prefix, or has a name of its own."""
    members = {name: int(member) for name, member in samples.cls(enum["name"]).__members__.items()}
    for name, value in enum["members"].items():
        endings = [name[i:] for i in range(len(name)) if name[i:] in members and name[i - 1 : i] in ("", "_")]
        if members[endings[0]] != value if endings else value not in members.values():
            yield f"{name}: is not {value}"


def _typedef(typedef, samples, header, module):
    name = typedef["name"]
    ctype = header.types.get(name) or header.types[typedef["type"]]  # a few are macros
    if ctype.size and samples.library.types.named(name).size != ctype.size:
        yield f"{name}: has {samples.library.types.named(name).size} bytes, not {ctype.size}"


def _struct(struct, samples, header, module):
    name, cls = struct["name"], samples.cls(struct["name"])
    instances = [cls() for _ in range(8)]
    expect(memoryview(instances[0]).nbytes == struct["size"], f"does not have {struct['size']} bytes")
    expect(all(each.getPtr() % struct["align"] == 0 for each in instances), "is not aligned")
    offsets = {member: offset for member, _, offset in struct["fields"]}
    record, fields = record_named(header, name), samples.fields(name)
    dtype = cls._dtype() if samples.library.is_snake else None
    expect(dtype is None or dtype.itemsize == struct["size"], "its dtype has another size")
    for (member, offset), (public, _, spec) in zip(offsets.items(), fields, strict=True):
        try:
            ctype = record.fields[member][1]
            _field(cls, public, spec, offset, ctype, samples)
            if dtype is not None:
                column, at = dtype.fields[public]
                expect((at, column.itemsize) == (offset, ctype.size), "the dtype has it elsewhere")
        except Exception as error:
            yield f"{name}.{member}: {error}"


def _field(cls, name, spec, offset, ctype, samples):
    """What Python stores, C reads there and nowhere else; and what C stores, Python reads."""
    holder = cls()
    memoryview(holder)[:] = bytes(memoryview(holder).nbytes)
    is_list = spec[0] == "list"
    sample = samples.make(spec, ctype, 3 if is_list and spec[3] else 1)
    ctype = samples.pointer_to(spec[1], ctype) if is_list else ctype
    setattr(holder, name, sample.python)
    seen = values.read(ctype, holder.getPtr() + offset, sample.in_c)
    expect(seen == sample.in_c, f"was set to {sample.in_c!r:.60}, and C reads {seen!r:.60}")
    rest = bytearray(memoryview(holder))
    rest[offset : offset + ctype.size] = bytes(ctype.size)
    if spec[0] in ("list", "counted"):
        rest[offset + spec[2] : offset + spec[2] + spec[3]] = bytes(spec[3])
    expect(not any(rest), "setting it changed another field")
    written = samples.make(spec, ctype, len(sample.in_c) if is_list else 0).in_c
    if isinstance(written, values.Text) and ctype.kind == "array":
        ctypes.memset(holder.getPtr() + offset, 0, ctype.size)
    values.write(ctype, holder.getPtr() + offset, written)
    got = getattr(holder, name)
    if hasattr(got, "dtype") and hasattr(holder, "__len__") and spec[0] == "array":
        got = got[0]  # a column, of this one struct
    if hasattr(got, "dtype") and ctype.target and ctype.target.kind == "pointer":
        got = got.view("u8")  # NumPy holds addresses as intp
    got = values.plain(got, written)
    expect(got == written, f"C wrote {written!r:.60}, and it reads as {got!r:.60}")
