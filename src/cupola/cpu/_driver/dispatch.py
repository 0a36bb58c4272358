"""Makes a C function pointer for each function of the model, so that calls go through the real engine.

An implementation takes the function's inputs in C order, and returns its outputs as the checked bindings do.
"""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ... import _engine
from ...bindings._library import library
from . import state
from .state import Refusal

F = TypeVar("F", bound=Callable[..., Any])

IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {}
_WRITING_BACK: set[Callable[..., Any]] = set()
_BEFORE_INIT = ("cuInit", "cuDriverGetVersion", "cuGetErrorName", "cuGetErrorString")
_OUTPUTS = ("out", "keyed_out", "out_array")

_CTYPES: dict[str, Any] = {
    **{f"i{size}": getattr(ctypes, f"c_int{8 * size}") for size in (1, 2, 4, 8)},
    **{f"u{size}": getattr(ctypes, f"c_uint{8 * size}") for size in (1, 2, 4, 8)},
    "f4": ctypes.c_float,
    "f8": ctypes.c_double,
    "p": ctypes.c_size_t,
}

_table = library("driver")
_texts: dict[bytes, bytes] = {}  # a string that was returned must stay where it is
_MOST_TEXTS = 4096


class Call(NamedTuple):
    """A call that has yet to run. `stream` is the one that it names, if any."""

    name: str
    implementation: Callable[..., Any]
    inputs: list[Any]
    stream: int | None

    def run(self) -> Any:
        return self.implementation(*self.inputs)


def implements(*names: str, writes_back: bool = False) -> Callable[[F], F]:
    """Registers a function under its own name, or under `names`. A symbol (`cuX_v2`) counts before a name.

    One that `writes_back` gets the caller's own struct instead of a copy.
    """

    def register(function: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(names or [function.__name__], function))
        if writes_back:
            _WRITING_BACK.add(function)
        return function

    return register


def enum(name: str) -> Any:
    return _table.types.named(name).cls


def value_types(key: str) -> dict[int, _engine.Type]:
    return _table.types.values(key)


def status_of(name: str) -> int:
    return int(enum("CUresult")[f"CUDA_ERROR_{name}"])


def _ctype(code: str) -> Any:
    if code in _CTYPES:
        return _CTYPES[code]
    words = int(code[1:].partition("a")[0]) // 4
    return type(
        code, (ctypes.Structure,), {"_fields_": [(f"word{i}", ctypes.c_uint32) for i in range(words)]}
    )


def _pinned(text: bytes) -> bytes:
    if len(_texts) >= _MOST_TEXTS:
        _texts.pop(next(iter(_texts)), None)
    return _texts.setdefault(text, text)


class _Argument:
    """Reads or writes one C argument, as its entry in the table says."""

    def __init__(self, index: int, entry: tuple[Any, ...], is_live: bool) -> None:
        self.index, self._is_live = index, is_live
        _, self.mode, spec, self.link, self.bias, _ = entry
        self.kind = spec[0]
        self.type: Any = _table.types.of_argument(spec[1] if self.kind == "list" else spec)

    def _length(self, raw: tuple[Any, ...]) -> int:
        return int(self.bias + (raw[self.link] if self.link >= 0 else 0))

    def read(self, raw: tuple[Any, ...]) -> Any:
        value = raw[self.index]
        if self.mode == "value":
            return self.type.read(ctypes.addressof(value))
        if self.mode == "in" and self.kind not in ("string", "list"):
            return value
        if not value:
            return [] if self.kind == "list" else None
        if self.kind == "string":
            return ctypes.string_at(value)
        if self.kind == "list":
            return [self.type.read(value + i * self.type.size) for i in range(self._length(raw))]
        if self._is_live and self.mode == "ref":
            return self.type.cls._view(value, 1, False, None)
        return (self.type[raw[self.link]] if self.mode == "keyed_in" else self.type).read(value)

    def write(self, raw: tuple[Any, ...], value: Any) -> None:
        address = raw[self.index]
        if not address:
            return
        if self.mode != "out_array":
            ctype = self.type[raw[self.link]] if self.mode == "keyed_out" else self.type
            ctype.write(address, _pinned(value) if self.kind == "string" else value)
        elif self.kind == "bytes":
            text = value[: self._length(raw) - 1] + b"\0"
            ctypes.memmove(address, text, len(text))
        else:
            for i, item in enumerate(value[: self._length(raw)]):
                self.type.write(address + i * self.type.size, item)


def _stream_among(inputs: list[_Argument], values: list[Any]) -> int | None:
    for argument, value in zip(inputs, values, strict=True):
        name = getattr(argument.type, "name", "")
        if name == "CUstream" and argument.kind != "list":
            return int(value)
        if name.startswith("CUlaunchConfig") and value is not None:
            return int(value.hStream)
    return None


def _entry_point(
    name: str, implementation: Callable[..., Any] | None, rows: Any, intercept: Callable[[Call], Any]
) -> Callable[..., int]:
    is_live = implementation in _WRITING_BACK
    arguments = [_Argument(index, row, is_live) for index, row in enumerate(rows)] if implementation else []
    inputs = [argument for argument in arguments if argument.mode not in _OUTPUTS]
    outputs = [argument for argument in arguments if argument.mode in (*_OUTPUTS, "inout")]

    def call(*raw: Any) -> int:
        try:
            if name not in _BEFORE_INIT and not state.devices:
                raise Refusal("NOT_INITIALIZED", "cuInit has not been called")
            if implementation is None:
                raise Refusal("NOT_SUPPORTED", f"the CPU device does not have {name}")
            values = [argument.read(raw) for argument in inputs]
            if state.captures:
                result = intercept(Call(name, implementation, values, _stream_among(inputs, values)))
            else:
                result = implementation(*values)
        except Refusal as refusal:
            state.thread.refusal = Refusal(refusal.name, refusal.detail)  # without its traceback
            if refusal.outputs is not None:
                outputs[0].write(raw, refusal.outputs)
            return status_of(refusal.name)
        for argument, value in zip(outputs, [result] if len(outputs) == 1 else result or (), strict=True):
            argument.write(raw, value)
        return 0

    return call


class Driver:
    """The provider that the bindings' loader asks for addresses. `intercept` runs calls during a capture."""

    def __init__(self, intercept: Callable[[Call], Any]) -> None:
        self._intercept = intercept
        self._pointers: dict[str, Any] = {}

    def address(self, name: str, symbol: str) -> int | None:
        if name not in self._pointers:
            plain_symbol, _, _, shape, _, rows = _table.entry(name)[1:7]
            implementation = IMPLEMENTATIONS.get(plain_symbol) or IMPLEMENTATIONS.get(name)
            prototype = ctypes.CFUNCTYPE(*map(_ctype, shape.split()))
            self._pointers.setdefault(
                name, prototype(_engine.Guard(_entry_point(name, implementation, rows, self._intercept)))
            )
        return ctypes.cast(self._pointers[name], ctypes.c_void_p).value

    def describe(self) -> str:
        return "this is the CPU device"
