"""Sample values. A table entry says which Python form to give; the header's type says what C must see."""

import ctypes
import numbers
import struct
from typing import NamedTuple

from .header import CType

POINTER = CType("pointer", 8, target=CType("void"))
_FLOATS = {4: "f", 8: "d"}


class Mismatch(Exception):
    """C and Python disagree about a value."""


class Text(bytes):
    """The target of a `char *`, or the start of a `char[n]`."""


class Sample(NamedTuple):
    python: object
    in_c: object  # an int, a float, the bytes of a struct, a Text, or a list of these


def expect(condition, message):
    if not condition:
        raise Mismatch(message)


def read_number(ctype, address):
    expect(ctype.kind in ("int", "bool", "float", "pointer"), f"the header has a {ctype.kind}, not a number")
    data = ctypes.string_at(address, ctype.size)
    if ctype.kind == "float":
        return struct.unpack(_FLOATS[ctype.size], data)[0]
    return int.from_bytes(data, "little", signed=ctype.signed)


def holds(ctype, address, number):
    """Whether C has just that number. Whether an enum is signed is the compiler's choice, so either will do."""
    if not isinstance(number, numbers.Integral):
        return False
    is_wrapped = ctype.members and not ctype.signed and -(2**31) <= number < 0
    return read_number(ctype, address) == int(number) + (2**32 if is_wrapped else 0)


def write_number(ctype, address, number):
    if ctype.kind == "float":
        data = struct.pack(_FLOATS[ctype.size], number)
    else:
        data = number.to_bytes(ctype.size, "little", signed=ctype.signed)
    ctypes.memmove(address, data, ctype.size)


def items_at(ctype, address):
    """Where the items of an array, or the targets of a pointer, start."""
    expect(ctype.kind in ("pointer", "array"), f"the header has a {ctype.kind}, not a pointer or an array")
    start = address if ctype.kind == "array" else read_number(ctype, address)
    expect(start, "the pointer is NULL")
    return start


def read(ctype, address, like):
    """The C value at `address`, in the form that `like` has."""
    if isinstance(like, Text):
        start = items_at(ctype, address)
        expect(ctype.target.size <= 1, "the header does not have text")
        return ctypes.string_at(start)
    if isinstance(like, bytes):
        return ctypes.string_at(address, ctype.size)
    if isinstance(like, list):
        start = items_at(ctype, address)
        return [read(ctype.target, start + i * ctype.target.size, item) for i, item in enumerate(like)]
    return read_number(ctype, address)


def write(ctype, address, value):
    if isinstance(value, Text):
        if ctype.kind == "pointer":
            write_number(ctype, address, _lasting(value + b"\0"))
        else:
            ctypes.memmove(address, value + b"\0", len(value) + 1)
    elif isinstance(value, bytes):
        ctypes.memmove(address, value, ctype.size)
    elif isinstance(value, list):
        start = items_at(ctype, address)
        for i, item in enumerate(value):
            write(ctype.target, start + i * ctype.target.size, item)
    else:
        write_number(ctype, address, value)


_kept = []


def _lasting(data):
    _kept.append(ctypes.create_string_buffer(data, len(data)))
    return ctypes.addressof(_kept[-1])


def plain(value, like):
    """A value that the bindings returned, in the form that `like` has."""
    if isinstance(like, Text):
        return value.encode() if isinstance(value, str) else plain(value, b"").partition(b"\0")[0]
    if isinstance(like, bytes):
        return value.tobytes() if hasattr(value, "dtype") else bytes(memoryview(value))
    if isinstance(like, list):
        if hasattr(value, "_part"):  # several structs in one object
            value = [value._part(index, 1) for index in range(value._count())]
        items = list(value)
        return [plain(item, like[0]) for item in items] if like else items
    return float(value) if isinstance(like, float) else int(value)


class Samples:
    """Makes samples for the types of one library."""

    def __init__(self, library, random):
        self.library, self.random = library, random

    def resolve(self, spec):
        """`spec` with its names followed: to ("enum" | "handle" | "struct", name), if it has one."""
        while spec[0] == "named":
            entry = self.library.entry(spec[1])
            if entry[0] not in ("alias", "subclass"):
                return ("struct" if entry[0] == "record" else entry[0], spec[1])
            spec = ("named", entry[1])
        return spec

    def cls(self, name):
        return self.library.types.named(name).cls

    def fields(self, name):
        """(name, offset, spec) for each field of a struct."""
        return [field[:3] for field in self.library.entry(name)[3]]

    def assumed(self, spec):
        """The table's own idea of a type, for what the header declares as `void`."""
        kind, *details = self.resolve(spec)
        if kind in ("string", "text"):
            return CType("pointer", 8, target=CType("int", 1))
        size = self.library.types.of(spec).size
        if kind in ("bytes", "chars", "array"):
            return CType(
                "array", size, target=self.assumed(details[0]) if kind == "array" else CType("int", 1)
            )
        if kind in ("struct", "float", "bool"):
            return CType("record" if kind == "struct" else kind, size)
        if kind in ("enum", "handle"):
            return CType("int", size, self.library.entry(details[0])[1 if kind == "enum" else 2])
        return CType("int", size, details[1]) if kind == "int" else POINTER

    def pointer_to(self, spec, ctype):
        """`ctype`, which must be a pointer, with the table's type for a target that has none."""
        expect(ctype.kind == "pointer", f"the header has a {ctype.kind}, not a pointer")
        return ctype if ctype.target.size else CType("pointer", 8, target=self.assumed(spec))

    def number(self, ctype):
        """Needs every bit of the type, so that a narrower one or the other sign cannot carry it."""
        expect(
            ctype.kind in ("int", "bool", "float", "pointer"), f"the header has a {ctype.kind}, not a number"
        )
        if ctype.kind == "bool":
            return 1
        if ctype.kind == "float":
            return self.random.getrandbits(20 if ctype.size == 4 else 50) * 2 + 1.5
        top = 1 << 8 * ctype.size - 1
        low = self.random.randrange(top // 4, top // 2)
        if ctype.members and not ctype.signed and max(ctype.members) < top:
            return low  # whether such an enum is signed is the compiler's choice
        return low - top if ctype.signed else low + top

    def make(self, spec, ctype, length=3):
        match self.resolve(spec):
            case ("bool", _):
                return Sample(True, 1)
            case ("int" | "float" | "address" | "tracked" | "destroyed" | "kernel_params", *_):
                return Sample(*[self.number(ctype)] * 2)
            case ("enum" | "handle", name):
                number = self.number(ctype)
                return Sample(self.cls(name)(number), number)
            case ("struct", name):
                return self._struct(name, ctype)
            case ("string" | "text",):
                text = self._letters(12)
                return Sample(text, Text(text))
            case ("chars", _):
                text = self._letters(ctype.size - 1)
                return Sample(text.decode(), Text(text))
            case ("bytes", _):
                return Sample(*[bytes(self.random.choices(range(1, 256), k=ctype.size))] * 2)
            case ("counted", array, *_):
                return self.make(array, ctype)
            case ("array", element, _):
                expect(ctype.kind == "array", f"the header has a {ctype.kind}, not an array")
                return self.several(element, ctype.target, ctype.size // ctype.target.size)
            case ("list", element, *_):
                return self.several(element, self.pointer_to(element, ctype).target, length)
        raise Mismatch(f"the audit has no sample for {spec}")

    def several(self, spec, ctype, length):
        samples = [self.make(spec, ctype) for _ in range(length)]
        return Sample([sample.python for sample in samples], [sample.in_c for sample in samples])

    def _letters(self, length):
        return bytes(self.random.choices(b"abcdefghijklmnopqrstuvwxyz", k=length))

    def _struct(self, name, ctype):
        """Noise, but for the pointers that could be followed and the counts that go with them."""
        expect(ctype.kind == "record", f"the header has a {ctype.kind}, not a struct")
        value, data = self.cls(name)(), bytearray(self.random.randbytes(ctype.size))
        size = memoryview(value).nbytes
        expect(size == ctype.size, f"{name} has {size} bytes, and the header's struct {ctype.size}")
        for start, width in self._followed(("named", name), 0):
            data[start : start + width] = bytes(width)
        memoryview(value)[:] = data
        return Sample(value, bytes(data))

    def _followed(self, spec, offset):
        match self.resolve(spec):
            case ("struct", name):
                for _, at, inner in self.fields(name):
                    yield from self._followed(inner, offset + at)
            case ("array", element, length) if inner := list(self._followed(element, offset)):
                step = self.library.types.of(element).size
                yield from ((start + i * step, width) for i in range(length) for start, width in inner)
            case ("counted", array, at, width):
                yield offset + at, width
                yield from self._followed(array, offset)
            case ("list", _, at, width, *_):
                yield from ((offset, 8), (offset + at, width))
            case ("string" | "text",):
                yield offset, 8
