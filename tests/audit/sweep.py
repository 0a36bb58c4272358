"""Gives every public function and every struct field bad input. Each must raise a fitting error or be right."""

import copy
import ctypes
import importlib
import inspect
import numbers
import os
import re
import resource
import warnings
from pathlib import Path

import numpy as np

from cupola.bindings._errors import CUDAError

from . import header as headers
from .calls import Plan, arguments_of, keys_of
from .layout import record_named
from .strict_library import StrictLibrary, counted_fields
from .values import holds, read_number

REFUSALS = (TypeError, ValueError, OverflowError, MemoryError, BufferError, CUDAError)
NUMBERS = (0, 1, -1, 300, 2**31, -(2**31) - 1, 2**32 + 1, 2**63, 2**64 + 1, -(2**63) - 1)
SPARE_MEGABYTES = 256
# The end of a function's name -> the argument that it follows in Python, if given as an address.
READ_BY_HAND = {"apResources": "resources", "batch_io_get_status": "nr", "add_cubin": "code"}
MIXTURES = 6  # calls of each function with several bad arguments at once


class _Shrinking:
    """Empties the list that holds it, while the engine is converting that list."""

    def __init__(self):
        self.holder = [self, 1, 2, 3, 4, 5, 6, 7]

    def __index__(self):
        self.holder.clear()
        return 1


def bad_values():
    """Made anew for each function, since a call may change some."""
    return [
        *NUMBERS,
        *(None, 2.5, 1e300, np.float32(2.5), np.int64(-1), object(), "text", "\ud800", {1: 2}),
        *(b"", b"ab\0cd", bytearray(1), np.zeros(64, "u1")[::2]),
        *([], [1], [None] * 12, [2.5] * 12, [2**64 + 1] * 12, [-1] * 12, ((1,), ()), _Shrinking().holder),
    ]


def audit(library, recorder, samples, note, line):
    if "ASAN_OPTIONS" not in os.environ:  # which then has the limit
        _limit_memory()
    warnings.simplefilter("ignore")
    module = importlib.import_module(library.module)
    strict = recorder.on_call = StrictLibrary(library, recorder, samples)
    for public in module.__all__:
        key = library.key(public)
        is_extra = library._names[public][0] == "extra"
        if key in recorder.links[0] or (is_extra and inspect.isroutine(getattr(module, public))):
            yield from _FunctionSweep(library, recorder, samples, strict, note, module, public).run()
    for declaration in headers.declarations(library.name, line):
        if declaration["kind"] == "struct" and declaration["name"] in library._table:
            yield from _sweep_struct(declaration["name"], samples, recorder.header, note)


def _limit_memory():
    """So that a huge count fails at once."""
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_MEGABYTES * 2**20,) * 2)


def _show(value):
    if isinstance(value, list | tuple) and value:
        return f"[{_show(value[0])}, ...]"
    return repr(value)[:40] if isinstance(value, int | float | str | bytes | None) else type(value).__name__


def _with_bad_items(good):
    """A good list, or pair of kernel parameters and their types, with its first item spoiled."""
    for bad in bad_values() if isinstance(good, list | tuple) and good else ():
        if isinstance(good, list):
            yield [bad, *good[1:]]
        else:
            yield (bad, *good[0][1:]), good[1]
            yield (bad, *good[0][1:]), (None, *good[1][1:])
            yield good[0], (bad, *good[1][1:])


def _by_hand_sample(parameters, samples):
    """Good values that neither the table nor chance would give."""
    good = {}
    for values in (name for name in parameters if re.search(r"[oO]ptions?Values$", name)):
        stem = re.sub(r"s?Values$", "s", values)
        is_jit = not stem.startswith("library")
        good[stem], good[values] = (
            ([3, 4], [bytearray(8), 8]) if is_jit else ([1, 1], [1, 1])
        )  # a log and its size
        good[f"num{stem[0].upper()}{stem[1:]}"] = 2
    if "kernelParams" in parameters:
        good["kernelParams"] = (1, 2.5), (ctypes.c_int, ctypes.c_float)
    if "min_nr" in parameters:
        good["nr"] = ctypes.c_uint(5)
    if parameters == ["type", "uuid"]:
        good |= {"type": 2, "uuid": bytes(16)}
    if parameters == ["device", "counters"]:
        good["counters"] = samples.cls("nvmlPRMCounter_v1_t")(2)
    return good


class _FunctionSweep:
    def __init__(self, library, recorder, samples, strict, note, module, public):
        self._library, self._recorder, self._samples, self._strict = library, recorder, samples, strict
        self._note, self._public, self._function = note, public, getattr(module, public)
        self._name = library.key(public)
        self._symbol = recorder.links[0].get(self._name) if self._name in library._table else None
        self._arguments = arguments_of(library, self._name) if self._symbol else []
        parameters = inspect.signature(self._function).parameters.values()
        self._parameters = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]
        self._parameters = self._parameters or (list(self._sample()) if parameters else [])
        self._problems = {}
        self._read_by_hand = next((n for end, n in READ_BY_HAND.items() if public.endswith(end)), None)

    def _sample(self):
        if not self._symbol:
            return {}
        key = keys_of(self._library, self._arguments)[0]
        plan = Plan(self._samples, self._arguments, self._recorder.prototypes[self._symbol], key)
        return {self._arguments[index].name: value for index, value in plan.inputs.items()}

    def _try(self, given, what):
        """Returns whether the call got as far as the library, or needs none."""
        if isinstance(given.get(self._read_by_hand), numbers.Integral):
            return False  # a raw address is the caller's business
        self._note(f"{self._public}({what})")
        self._strict.symbol, self._recorder.errors = self._symbol, []
        self._strict.given = {
            name: value[:] if type(value) is list else value for name, value in given.items()
        }
        calls, returned = self._strict.calls, False
        try:
            self._function(*given.values())
            returned = True
        except REFUSALS:
            pass
        except Exception as error:
            # Python code meets a list that was emptied under it as an IndexError.
            if not (isinstance(error, IndexError) and _Shrinking.__name__ in what):
                self._recorder.errors.append(f"raised {type(error).__name__}: {error}")
        if self._recorder.errors:
            self._problems.setdefault(
                what.partition("=")[0], f"{self._public}({what}): {self._recorder.errors[0]}"
            )
        return returned or self._strict.calls > calls

    def _good_call(self):
        """A function written by hand may differ from its table entry, so tame values are tried until one works."""
        sample, random = self._sample(), self._samples.random
        sample |= _by_hand_sample(self._parameters, self._samples)
        tame = [0, 1, 1, 4, None, b"text", bytes(16), bytearray(32), [], [1], [1] * 8]
        for attempt in range(600):
            keeps = [name for name in sample if not attempt or random.random() < 0.5]
            given = {
                name: sample[name] if name in keeps else random.choice(tame) for name in self._parameters
            }
            if self._try(given, "a good call"):
                return given
        return None

    def _mismatched(self, argument):
        """Structs whose count is larger than their list, or goes with a list that was never set."""
        is_list = argument.spec[0] == "list"
        kind, *name = self._samples.resolve(argument.spec[1] if is_list else argument.spec)
        fields = counted_fields(self._samples, self._recorder.header, *name) if kind == "struct" else ()
        for field, offset, spec, ctype in fields:
            for length in (None, 0, 1):
                struct = self._samples.cls(*name)()
                if length is not None and hasattr(type(struct), field):
                    setattr(struct, field, self._samples.make(spec, ctype, length).python)
                count = (1 << 8 * spec[3] - 1) - 1 if spec[0] == "counted" else 100
                ctypes.memmove(struct.getPtr() + offset + spec[2], count.to_bytes(spec[3], "little"), spec[3])
                yield [struct] * 12 if is_list else struct

    def run(self):
        good = self._good_call()
        if good is None:
            good = dict.fromkeys(self._parameters, 1)
            if self._symbol:
                self._problems[None] = f"{self._public}: no call reached the library"
        by_name, random = {argument.name: argument for argument in self._arguments}, self._samples.random
        for name in self._parameters:
            mismatched = self._mismatched(by_name[name]) if name in by_name else ()
            for value in (*bad_values(), *good.values(), *mismatched, *_with_bad_items(good[name])):
                self._try(good | {name: value}, f"{name}={_show(value)}")
        for _ in range(MIXTURES if len(good) > 1 else 0):
            changes = {name: random.choice(bad_values()) for name in random.sample(self._parameters, 2)}
            self._try(good | changes, ", ".join(f"{name}={_show(value)}" for name, value in changes.items()))
        return self._problems.values()


def _sweep_struct(name, samples, header, note):
    cls, members = samples.cls(name), record_named(header, name).fields.values()
    for (field, _, spec), (offset, ctype) in zip(samples.fields(name), members, strict=True):
        length = ctype.size // ctype.target.size if ctype.kind == "array" else 0
        fitted = [[number] * length for number in (2.5, -1, 2**64 + 1)] if length else []
        for value in (*bad_values(), *fitted, cls(), b"x" * (ctype.size + 1)):
            note(f"{name}.{field} = {_show(value)}")
            if problem := _assign(cls(), field, spec, offset, ctype, value):
                yield f"{name}.{field} = {_show(value)}: {problem}"
                break


def _assign(struct, field, spec, offset, ctype, value):
    before = bytes(memoryview(struct))
    try:
        setattr(struct, field, value)
    except REFUSALS:
        return "was refused, but changed the struct" if bytes(memoryview(struct)) != before else None
    except Exception as error:
        return f"raised {type(error).__name__}: {error}"
    address = struct.getPtr() + offset
    if ctype.kind == "array" and isinstance(value, bytes) and len(value) > ctype.size:
        return "was cut short"
    if ctype.kind == "array" and isinstance(value, list) and value:
        ctype, value = ctype.target, value[0]
    if isinstance(value, numbers.Real) and ctype.kind in ("int", "pointer") and spec[0] != "bool":
        return None if holds(ctype, address, value) else f"was stored as {read_number(ctype, address)}"
    getattr(copy.copy(struct), field)
    return None
