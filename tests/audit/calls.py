"""Calls every function through the engine, and judges what the recording library saw by the header's types."""

import ctypes
import os
from typing import NamedTuple

from . import values
from .header import CType
from .values import Mismatch, Sample, Text, expect

INPUTS = ("in", "value", "ref", "inout", "keyed_in")
OUTPUTS = ("out", "inout", "keyed_out", "out_array")
_PER_THREAD = "CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM"


class Argument(NamedTuple):
    """One row of a function's table entry."""

    name: str
    mode: str
    spec: tuple
    link: int
    bias: int
    optional: bool


def arguments_of(library, name):
    return [Argument(*row[:6]) for row in library.entry(name)[6]]


def bound_functions(library, recorder):
    return [name for name in recorder.links[0] if name in library._table]


def keys_of(library, arguments):
    """Each key that has a type of value, or None alone if the function has no key."""
    enums = [a.spec[1] for a in arguments if a.spec[0] == "keyed"]
    return list(library.entry(f"{enums[0]}.values")[1]) if enums else [None]


def value_spec(library, argument, key):
    return (
        library.entry(f"{argument.spec[1]}.values")[1][key] if argument.spec[0] == "keyed" else argument.spec
    )


class Plan:
    """One good call: `inputs` to pass, what C must then see, and what it writes for Python to return."""

    def __init__(self, samples, arguments, prototype, key):
        expect(len(arguments) == len(prototype.parameters), "the header has another number of arguments")
        self.samples, self.inputs, self.arrivals, self.outputs = samples, {}, {}, {}
        self.taken = {}  # of the structs in `outputs` of which only a field is returned
        links = {a.link: a.spec[0] == "keyed" for a in arguments if a.link >= 0}
        self._fixed = {link: key if is_key else 4 + link for link, is_key in links.items()}
        for index, (argument, parameter) in enumerate(zip(arguments, prototype.parameters, strict=True)):
            try:
                self._add(index, argument, value_spec(samples.library, argument, key), parameter.type)
            except Mismatch as error:
                raise Mismatch(f"{parameter.name}: {error}") from None

    def _make(self, index, spec, ctype, length):
        if index in self._fixed:
            return Sample(*[self._fixed[index]] * 2)
        if spec[0] == "address" and length:
            memory = (ctypes.c_char * length)()
            return Sample(memory, ctypes.addressof(memory))
        return self.samples.make(spec, ctype, length)

    def _add(self, index, argument, spec, ctype):
        mode, length = argument.mode, self._fixed.get(argument.link, 0) + argument.bias
        expect(mode in (*INPUTS, *OUTPUTS, "constant"), f"the audit does not know the mode {mode}")
        if mode == "constant":
            self.arrivals[index] = ctype, argument.bias
        elif spec[0] == "fields":
            self._add_fields(index, ctype, *spec[1:])
        elif spec[0] == "kernel_params":
            expect(ctype.kind == "pointer" and ctype.target.kind == "pointer", "the header has no `void **`")
            long = CType("int", 8, signed=True)
            numbers = [self.samples.number(long) for _ in range(3)]
            self.inputs[index] = numbers, [ctypes.c_int64] * 3
            pointers = CType("pointer", 8, target=CType("pointer", 8, target=long))
            self.arrivals[index] = pointers, [[number] for number in numbers]
        elif mode in ("in", "value"):
            self.inputs[index], seen = self._make(index, spec, ctype, length)
            self.arrivals[index] = (
                self.samples.pointer_to(spec[1], ctype) if spec[0] == "list" else ctype,
                seen,
            )
        elif mode == "out_array" and spec[0] in ("bytes", "chars"):
            expect(ctype.kind == "pointer" and ctype.target.size <= 1, "the header does not have bytes")
            target = CType("array", length * spec[1], target=CType("int", 1))
            self.outputs[index] = (
                CType("pointer", 8, target=target),
                [self.samples.make(spec, target).in_c],
                False,
            )
        elif mode == "out_array":
            ctype = self.samples.pointer_to(spec, ctype)
            self.outputs[index] = ctype, self.samples.several(spec, ctype.target, length).in_c, True
        else:
            self._add_reference(index, argument, spec, self.samples.pointer_to(spec, ctype), length)

    def _add_fields(self, index, ctype, struct, given, taken):
        """C must see a new struct with only `given` set, and Python must get only `taken` of what C writes."""

        def put(field, data):
            offset, field_type = (0, ctype.target) if field[0] == "*" else ctype.target.fields[field[0]]
            sample, memory = (
                self.samples.make(field[2], field_type),
                ctypes.create_string_buffer(data, len(data)),
            )
            values.write(field_type, ctypes.addressof(memory) + offset, sample.in_c)
            return sample, memory.raw

        seen = bytes(self.samples.cls(struct[1])())
        if given:
            (self.inputs[index], _), seen = put(given, seen)
        self.arrivals[index] = ctype, [seen]
        if taken:
            (_, self.taken[index]), written = put(taken, self.samples.make(struct, ctype.target).in_c)
            self.outputs[index] = ctype, [written], False

    def _add_reference(self, index, argument, spec, ctype, length):
        if argument.mode == "ref" and length > 1:
            seen = self.samples.several(spec, ctype.target, length).in_c
            self.inputs[index] = self.samples.cls(spec[1])._zeros(length)
            memoryview(self.inputs[index])[:] = b"".join(seen)
            self.arrivals[index] = ctype, seen
        elif argument.mode in INPUTS:
            self.inputs[index], seen = self._make(index, spec, ctype.target, 0)
            self.arrivals[index] = ctype, [seen]
        if argument.mode in OUTPUTS:
            self.outputs[index] = ctype, [self._make(index, spec, ctype.target, 0).in_c], False


def audit(library, recorder, samples, note):
    names = bound_functions(library, recorder)
    for per_thread, links in enumerate(recorder.links):
        os.environ[_PER_THREAD] = str(per_thread)
        library.forget_addresses()
        for name in names:
            note(name)
            try:
                arguments = arguments_of(library, name)
                for key in keys_of(library, arguments):
                    _call(library, recorder, samples, name, links[name], arguments, key)
            except Exception as error:
                yield f"{name}{' per thread' * per_thread}: {error}"


def _call(library, recorder, samples, name, symbol, arguments, key):
    expect(symbol in recorder.prototypes, f"{symbol} is not a symbol of the library")
    prototype = recorder.prototypes[symbol]
    plan = Plan(samples, arguments, prototype, key)
    result_spec, result_type = library.entry(name)[5], prototype.result.type
    result = samples.make(result_spec, result_type).in_c if result_spec else None
    reached = []

    def on_call(called, addresses, result_address):
        reached.append(called)
        if called != symbol:
            return
        for index, (ctype, sent) in plan.arrivals.items():
            seen = values.read(ctype, addresses[index], sent)
            expect(
                seen == sent,
                f"{prototype.parameters[index].name} was sent as {sent!r:.60}, and arrived as {seen!r:.60}",
            )
        for index, (ctype, written, _) in plan.outputs.items():
            values.write(ctype, addresses[index], written)
        if result is not None:
            values.write(result_type, result_address, result)

    recorder.on_call, recorder.errors = on_call, []
    status, *returned = library.raw(name)(*plan.inputs.values())
    expect(reached == [symbol], f"reached {reached}, but a C program reaches {symbol}")
    expect(not recorder.errors, "; ".join(recorder.errors))
    expect(status == 0, f"returned the status {status!r}")
    wanted = [
        plan.taken.get(at, items if many else items[0]) for at, (_, items, many) in plan.outputs.items()
    ]
    wanted = [result, *wanted] if result_spec else wanted
    expect(len(returned) == len(wanted), f"returned {len(returned)} values of {len(wanted)}")
    for value, written in zip(returned, wanted, strict=True):
        same = values.plain(value, written) == written
        expect(
            same,
            f"wrote {bytes(written) if isinstance(written, Text) else written!r:.60}, and returned {value!r:.60}",
        )
    if not result_spec and result_type.kind != "void":
        _fail(library, recorder, name, Plan(samples, arguments, prototype, key), result_type)


def _fail(library, recorder, name, plan, ctype):
    number = int.from_bytes(b"\1\2\3\4\5\6\7\x08"[: ctype.size], "little")
    recorder.on_call = lambda _, __, at: values.write_number(CType("int", ctype.size), at, number)
    status = library.raw(name)(*plan.inputs.values())[0]
    expect(status == number, f"failed with {number}, and returned {status!r}")
