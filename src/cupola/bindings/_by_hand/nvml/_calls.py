"""The patterns of NVML's irregular functions. Functions and structs go by their C names here."""

from array import array
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from ..._library import library
from .errors import failure

_nvml = library("nvml")
_ATTEMPTS = 8  # a list of processes can grow between any two calls, but not for ever
_INSUFFICIENT_SIZE = 7

COUNT = object()  # in the arguments of `listed`: the pointer to the number of items


class Items(NamedTuple):
    """In the arguments of `listed`: an output array, of a struct, of an `array` type code, or of "text"."""

    kind: str

    def allocate(self, room: int) -> Any:
        if self.kind == "text":
            return bytearray(room)
        return array(self.kind, [0]) * room if len(self.kind) == 1 else struct(self.kind)(room)

    def result(self, block: Any, used: int) -> Any:
        if self.kind == "text":
            return block.partition(b"\0")[0].decode(errors="surrogateescape")
        return block[:used].tolist() if len(self.kind) == 1 else block[:used]


UINTS, UINT64S, HANDLES, TEXT = Items("I"), Items("Q"), Items("Q"), Items("text")


@cache
def struct(name: str) -> Any:
    return _nvml.types.named(name).cls


@cache
def raising(function: str) -> Any:
    return _nvml.raw(function, checked=True)


@cache
def _struct_argument(function: str) -> Any:
    return next(struct(spec[1]) for _, mode, spec, *_ in _nvml.entry(function)[6] if mode == "ref")


def new(cls: Any, **fields: object) -> Any:
    record = cls._zeros(1)
    for name, value in fields.items():
        setattr(record, name, value)
    return record


def filled(function: str, /, *arguments: object, **fields: object) -> Any:
    """Calls a function whose last argument is a struct, which is made from `fields` and returned."""
    record = new(_struct_argument(function), **fields)
    raising(function)(*arguments, record)
    return record


def _until_it_fits(function: str, attempt: Callable[[int], tuple[int, int, Any]], room: int = 0) -> Any:
    """`attempt(room)` gives the status, the count that NVML wrote, and the result.

    With no room, some functions report the count as a success and others as ERROR_INSUFFICIENT_SIZE.
    """
    for _ in range(_ATTEMPTS):
        status, count, result = attempt(room)
        if not status and count <= room:
            return result
        if status not in (0, _INSUFFICIENT_SIZE):
            raise failure(_nvml.public_name(function), status)
        room = count if count > room else 2 * room + 16
    raise failure(_nvml.public_name(function), _INSUFFICIENT_SIZE)


def listed(function: str, *arguments: object, room: int = 0) -> Any:
    """Calls a function that takes a COUNT and Items. Returns its other outputs, and then the arrays."""

    def attempt(room: int) -> tuple[int, int, Any]:
        count = array("I", [room])
        blocks = {at: each.allocate(room) for at, each in enumerate(arguments) if isinstance(each, Items)}
        passed = [count if each is COUNT else each for each in arguments]
        for at, block in blocks.items():
            passed[at] = block if room else None
        status, *outputs = _nvml.raw(function)(*passed)
        outputs += [
            each.result(blocks[at], count[0]) for at, each in enumerate(arguments) if isinstance(each, Items)
        ]
        return status, count[0], tuple(outputs) if len(outputs) > 1 else outputs[0]

    return _until_it_fits(function, attempt, room)


def gathered(function: str, items: str, /, *arguments: object, **fields: object) -> Any:
    """As `filled`, for a struct whose field `items` must point to an array that NVML fills."""
    cls = _struct_argument(function)
    field = getattr(cls, items)

    def attempt(room: int) -> tuple[int, int, Any]:
        record = new(cls, **fields)
        field.allocate(record, room)
        return _nvml.raw(function)(*arguments, record)[0], field.count.__get__(record), record

    return _until_it_fits(function, attempt)


def payload(function: str, /, *arguments: object, **fields: object) -> bytes:
    """As `gathered`, for a struct with `data` and `dataSize`. Returns the data."""

    def attempt(room: int) -> tuple[int, int, Any]:
        data = bytearray(room)
        record = new(_struct_argument(function), data_=data or None, data_size=room, **fields)
        status = _nvml.raw(function)(*arguments, record)[0]
        return status, record.data_size, data[: record.data_size]

    return bytes(_until_it_fits(function, attempt))


def open_ended(function: str, name: str, handle: int) -> Any:
    """A struct whose last field runs past its end. The result is a view that keeps all of it."""
    cls = struct(name)

    def attempt(room: int) -> tuple[int, int, Any]:
        block, size = bytearray(room), array("I", [room])
        status = _nvml.raw(function)(handle, block, size)[0]
        return status, size[0], cls.from_buffer(memoryview(block)[: cls._type.size])

    return _until_it_fits(function, attempt, cls._type.size)


def require_writable(value: Any, name: str, argument: str) -> None:
    if not isinstance(value, struct(name)):
        raise TypeError(f"'{argument}' must be a {struct(name).__name__}, not {type(value).__name__}")
    if memoryview(value).readonly:
        raise ValueError(f"'{argument}' is read-only, but the call writes to it")
