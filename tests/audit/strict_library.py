"""Makes the recording library read and write all that the header and the counts allow, and notice bad input."""

import ctypes
import numbers
from functools import cache

from .calls import INPUTS, arguments_of, bound_functions, value_spec
from .header import CType
from .layout import record_named
from .values import expect, holds, read_number, write_number

SMALL = 3  # every size and count that the library reports
_LENT = ctypes.create_string_buffer(1 << 16)  # what every pointer that the library hands out points to


def counted_fields(samples, header, struct, base=0):
    """(field, offset, spec, header's type) of each list or array with a count, at any depth, outside unions."""
    members = list(record_named(header, struct).fields.values())
    for (name, _, spec), (offset, ctype) in zip(samples.fields(struct), members, strict=True):
        if sum(at < offset + ctype.size and offset < at + other.size for at, other in members) > 1:
            continue
        if spec[0] in ("list", "counted") and spec[3] and spec[1][0] != "chars" and not name.endswith("_out"):
            yield name, base + offset, spec, ctype
        elif (inner := samples.resolve(spec))[0] == "struct":
            yield from counted_fields(samples, header, inner[1], base + offset)


class StrictLibrary:
    """The Recorder's `on_call`. `given` has the Python arguments, by name, of the call to `symbol` under way."""

    def __init__(self, library, recorder, samples):
        self._library, self._recorder, self._samples = library, recorder, samples
        self._names = {recorder.links[0][name]: name for name in bound_functions(library, recorder)}
        self.symbol, self.given, self.calls = None, {}, 0
        self._rows, self._counted = cache(self._rows), cache(self._counted)

    def _rows(self, symbol):
        name, parameters = self._names[symbol], self._recorder.prototypes[symbol].parameters
        rows = list(zip(arguments_of(self._library, name), (p.type for p in parameters), strict=True))
        return rows, self._library.entry(name)[-1]

    def _counted(self, spec):
        kind, *name = self._samples.resolve(spec)
        return list(counted_fields(self._samples, self._recorder.header, *name)) if kind == "struct" else []

    def _is_raw(self, pointer):
        """A number that the caller gave as an address is the caller's business."""
        given = (value for value in self.given.values() if hasattr(value, "__index__"))
        return pointer and any(pointer == int(value) for value in given if not hasattr(value, "__len__"))

    def __call__(self, symbol, addresses, result):
        self.calls += 1
        rows, by_hand = self._rows(symbol)
        given = self.given if symbol == self.symbol else {}
        linked = {a.link: self._number(rows[a.link], addresses[a.link]) for a, _ in rows if a.link >= 0}
        for (argument, ctype), address in zip(rows, addresses, strict=True):
            spec, length = argument.spec, linked.get(argument.link, 0) + argument.bias
            if spec[0] == "keyed":
                spec, length = value_spec(self._library, argument, length), 1
            if spec[0] == "fields":
                self._use_fields(
                    argument, ctype.target, read_number(ctype, address), given.get(argument.name)
                )
            elif argument.mode in ("in", "value", "constant") and spec[0] not in (
                "list",
                "address",
                "string",
                "text",
            ):
                if argument.name in given:
                    self._check_number(argument.name, given[argument.name], spec, ctype, address)
            elif ctype.kind == "pointer":
                if spec[0] == "address" and isinstance(by_hand, str):  # another function gives the size
                    length = SMALL
                elif (
                    spec[0] == "address" and argument.mode == "in" and argument.name in given and not by_hand
                ):
                    self._check_number(argument.name, given[argument.name], spec, ctype, address)
                self._use(
                    argument, spec, ctype, read_number(ctype, address), length, given.get(argument.name)
                )

    def _number(self, row, address):
        argument, ctype = row
        if argument.mode == "inout":
            ctype, address = ctype.target, read_number(ctype, address)
        return read_number(ctype, address)

    def _check_number(self, name, value, spec, ctype, address):
        if isinstance(value, numbers.Real) and ctype.kind in ("int", "pointer") and spec[0] != "bool":
            expect(holds(ctype, address, value), f"{name} arrived as {read_number(ctype, address)}")

    def _use_fields(self, argument, struct, pointer, value):
        ctypes.memmove(pointer, ctypes.string_at(pointer, struct.size), struct.size)
        if field := argument.spec[2]:
            offset, ctype = struct.fields[field[0]]
            self._check_number(argument.name, value, field[2], ctype, pointer + offset)

    def _use(self, argument, spec, ctype, pointer, length, value):
        name, mode = argument.name, argument.mode
        if self._is_raw(pointer) or (not pointer and isinstance(value, numbers.Integral)):
            return
        if mode == "in" and spec[0] in ("string", "text"):
            expect(pointer, f"{name} is NULL")
            seen = ctypes.string_at(pointer)
            expect(not isinstance(value, bytes) or seen == value.rstrip(b"\0"), f"{name} was cut short")
            return
        if mode not in ("in", "out_array") and argument.link < 0:
            length = max(length, 1)
        if not pointer or length <= 0:
            may_be_null = argument.optional or (mode == "ref" and argument.link < 0 and not argument.bias)
            expect(length <= 0 or may_be_null, f"{name} is NULL, but {length} are to be used")
            return
        is_buffer = mode == "in" and spec[0] == "address"
        element = spec[1] if spec[0] == "list" else spec
        target = CType("int", 1) if is_buffer else self._samples.pointer_to(element, ctype).target
        if mode == "in" and isinstance(value, list | tuple | bytes | bytearray):
            expect(length <= len(value), f"{name} has {len(value)} items, but {length} are to be used")
        contents = ctypes.string_at(pointer, length * target.size)
        if not ctype.target.const and (not is_buffer or spec[1]):
            ctypes.memmove(pointer, contents, len(contents))
        if mode in INPUTS and not is_buffer:
            items = value if mode == "in" else [value]
            for index in range(length):
                self._follow(element, pointer + index * target.size)
                if isinstance(items, list) and element[0] != "bool" and target.kind == "int":
                    self._check_number(name, items[index], element, target, pointer + index * target.size)
        if mode in ("out", "inout") and target.kind == "int":
            write_number(target, pointer, min(abs(read_number(target, pointer)) or SMALL, SMALL))
        elif mode == "out" and target.kind == "pointer":
            write_number(target, pointer, ctypes.addressof(_LENT))

    def _follow(self, spec, start):
        for name, offset, (kind, element, count_offset, count_size, *_), ctype in self._counted(spec):
            count = read_number(CType("int", count_size), start + offset + count_offset)
            if kind == "counted":
                expect(count * ctype.target.size <= ctype.size, f"{name} cannot hold {count}")
            elif count and not self._is_raw(pointer := read_number(ctype, start + offset)):
                expect(pointer, f"{name} is NULL, but its count is {count}")
                step = self._samples.pointer_to(element, ctype).target.size
                ctypes.string_at(pointer, count * step)
                for index in range(count):
                    self._follow(element, pointer + index * step)
