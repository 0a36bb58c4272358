"""Python callables as C function pointers.

A callable gets its arguments as a function's outputs would come: handles, enum members, copies of structs,
bytes for text, and an int for `void *`. What it raises goes to `sys.unraisablehook`.

CUDA seldom says when it is done with a function pointer, so a callable is kept for good, once. Where it is
known to be called only once, `OneShot` lets go of it afterwards.
"""

import atexit
import ctypes
import itertools
import os
import time
from _ctypes import CFuncPtr
from collections.abc import Callable
from functools import cache
from types import BuiltinMethodType, MethodType
from typing import Any

from .. import _engine
from .._engine import Type
from ._library import Library, library
from ._types import ADDRESS, integer

_PLAIN = {"int": integer(4, True), "size_t": integer(8, False), "void *": ADDRESS}
_STATUS_UNKNOWN = 999
_SECONDS_AT_EXIT = 2.0


def is_python_callable(value: object) -> bool:
    """A ctypes function pointer is callable too, but stands for its address."""
    return callable(value) and not isinstance(value, CFuncPtr)


def for_good(thing: Any) -> Any:
    """Not even the interpreter's shutdown may free what a thread of CUDA's can still call."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


def _raise(error: BaseException) -> None:
    raise error


# ctypes hands what is raised to sys.unraisablehook, whose argument Python code cannot make.
_report = for_good(ctypes.CFUNCTYPE(None, ctypes.py_object)(_raise))


class _Prototype:
    """Converts the arguments and the result of one type of callback."""

    def __init__(self, owner: Library, text: str) -> None:
        self._owner = owner
        result, _, parameters = text.removesuffix(")").partition(" (*)(")
        self._result = None if result == "void" else self._type(result)
        ctypes_of, self.readers = zip(*map(self._parameter, parameters.split(", ")), strict=True)
        self._c_type = ctypes.CFUNCTYPE(_unsigned(self._result) if self._result else None, *ctypes_of)

    def _type(self, name: str) -> Type:
        return _PLAIN.get(name) or self._owner.types.named(name)

    def _parameter(self, text: str) -> tuple[Any, Callable[[Any], Any]]:
        text = text.removeprefix("const ")
        if text == "char *":
            return ctypes.c_char_p, lambda value: value
        if text not in _PLAIN and text.endswith(" *"):
            struct = self._type(text.removesuffix(" *"))
            return ctypes.c_size_t, lambda address: struct.read(address) if address else None
        ctype = self._type(text)

        def read(number: int) -> Any:
            cell = ctypes.c_uint64(number)
            return ctype.read(ctypes.addressof(cell))

        return _unsigned(ctype), read

    def _returned(self, value: Any) -> int | None:
        if self._result is None:
            return None
        cell = ctypes.c_uint64()
        is_status = self._result is self._owner.status()
        self._result.write(ctypes.addressof(cell), 0 if value is None and is_status else value)
        return cell.value

    def pointer_to(self, function: Callable[..., Any]) -> Any:
        """A ctypes function pointer, which the caller must keep alive."""
        on_failure = _STATUS_UNKNOWN if self._result is self._owner.status() else self._result and 0

        def call(*raw: Any) -> Any:
            try:
                return self._returned(function(*[read(v) for read, v in zip(self.readers, raw, strict=True)]))
            except BaseException as error:
                _report(error)
                return on_failure

        return self._c_type(call)


def _unsigned(ctype: Type) -> Any:
    return ctypes.c_uint64 if ctype.size == 8 else ctypes.c_uint32


@cache
def _prototype(owner: Library, name: str) -> _Prototype:
    return _Prototype(owner, owner.entry(name)[3])


def for_one_call(owner: Library, name: str, value: Any) -> Any:
    """For a callback of the type `name` that runs only before the call returns."""
    return _prototype(owner, name).pointer_to(value) if is_python_callable(value) else value


_kept: dict[tuple[object, ...], tuple[Any, int]] = {}


def callback_address(ctype: Type, prototype: str, function: Any) -> int:
    """The engine's hook, for a callable given to an argument or a field whose type is a handle."""
    if "(*)" not in prototype:
        raise TypeError(f"expected {ctype.name} or an integer, got {type(function).__name__}")
    # Each `thing.method` is a new object, but calls the same code on the same thing.
    if isinstance(function, MethodType):
        key: tuple[object, ...] = ctype.name, id(function.__self__), id(function.__func__)
    else:
        key = ctype.name, function if isinstance(function, BuiltinMethodType) else id(function)
    if key not in _kept:
        owner = library(ctype.cls.__module__.rpartition(".")[2])
        pointer = for_good(_prototype(owner, ctype.name).pointer_to(function))
        _kept.setdefault(key, (pointer, ctypes.cast(pointer, ctypes.c_void_p).value or 0))
    return _kept[key][1]


_tickets = itertools.count(1)
_waiting: dict[int, "OneShot"] = {}
_repeating: dict[int, "OneShot"] = {}


class OneShot:
    """A callable and its user data, for a callback whose last parameter is that data.

    CUDA gets one of the engine's functions, and a ticket as the data. So nothing that C points to is ever
    freed. A callback that was captured into a graph `repeats`, and is kept for good.
    """

    def __init__(self, function: Callable[..., Any], data: Any, repeats: bool = False) -> None:
        cell = ctypes.c_uint64()
        self._pinned = ADDRESS.write(ctypes.addressof(cell), data)
        self._function, self._data, self._home = function, cell.value, _repeating if repeats else _waiting

    def hand_over(self, owner: Library, name: str, call: Callable[[int, int], Any]) -> tuple[Any, ...]:
        """Returns `call(function pointer, user data)`, which starts with a status."""
        self._readers, ticket = _prototype(owner, name).readers[:-1], next(_tickets)
        address = _engine.RUN_STREAM_CALLBACK if self._readers else _engine.RUN_ONE_SHOT
        self._home[ticket] = self
        try:
            result: tuple[Any, ...] = call(address, ticket)
        except Exception:
            self._home.pop(ticket, None)
            raise
        if result[0]:
            self._home.pop(ticket, None)
        return result


def _run_one_shot(ticket: int, *raw: int) -> None:
    shot = _repeating.get(ticket) or _waiting[ticket]
    try:
        shot._function(*[read(value) for read, value in zip(shot._readers, raw, strict=True)], shot._data)
    finally:
        _waiting.pop(ticket, None)


def wait_at_exit(is_queued: Callable[[], object]) -> None:
    """A Python callback that starts during shutdown is skipped. Some never start, hence the limit."""

    @atexit.register
    def wait() -> None:
        deadline = time.monotonic() + _SECONDS_AT_EXIT
        while is_queued() and time.monotonic() < deadline:
            time.sleep(0.002)


wait_at_exit(_waiting.__len__)
os.register_at_fork(after_in_child=_waiting.clear)
_engine.set_hooks(run_one_shot=_run_one_shot)
