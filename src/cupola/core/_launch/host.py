"""Host functions, run in stream order."""

import ctypes
import itertools
import operator
import struct
import weakref
from _ctypes import CFuncPtr
from collections.abc import Callable
from typing import Any

from ... import _engine
from ...bindings._callbacks import for_good
from .._base.checks import unsigned
from .._base.driver import driver
from .._base.errands import Errand
from .._base.ownership import using
from .._interop.arrays import address_of
from .._memory.buffer import Buffer
from .._streams.stream import as_stream, is_capturing

_HOST_FN = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_COPY = struct.Struct("@PPN")

HOST_COPY_FN = _HOST_FN(_engine.COPY_ON_HOST)

# The driver gets one lasting pointer for all Python callables, and a ticket as the data.
_tickets = itertools.count(1)
_functions: "weakref.WeakValueDictionary[int, HostFunction]" = for_good(weakref.WeakValueDictionary())
_engine.set_hooks(run_host_function=lambda ticket: _functions[ticket].fn())


class HostFunction:
    """`address` and `data` are for the driver, and serve any number of calls while this object lives."""

    __slots__ = ("__weakref__", "_copy", "address", "data", "fn")

    def __init__(self, fn: Any, pointer: Any, data: int, copy: object = None) -> None:
        self.fn: Any = fn
        self.data, self._copy = data, copy
        self.address = ctypes.cast(pointer, ctypes.c_void_p).value or 0


def host_function(fn: Any, user_data: Any = None) -> HostFunction:
    if isinstance(fn, CFuncPtr):
        return _compiled(fn, user_data)
    if not callable(fn):
        raise TypeError(f"a host function is a callable or a ctypes function, not {type(fn).__name__}")
    if user_data is not None:
        raise ValueError("user_data is for a ctypes function; a Python callable takes no arguments")
    made = HostFunction(fn, _engine.RUN_HOST_FUNCTION, next(_tickets))
    _functions[made.data] = made
    return made


def _compiled(fn: Any, user_data: Any) -> HostFunction:
    takes = list(fn.argtypes or ())
    if fn.restype is not None or len(takes) != 1 or not issubclass(takes[0], ctypes.c_void_p):
        raise TypeError("a ctypes host function must be declared as ctypes.CFUNCTYPE(None, ctypes.c_void_p)")
    if not fn:
        raise ValueError("the host function is a null pointer")
    is_copy = ctypes.cast(fn, ctypes.c_void_p).value == _engine.COPY_ON_HOST
    if user_data is None or isinstance(user_data, int):
        if is_copy and not user_data:
            raise ValueError("HOST_COPY_FN needs user_data from pack_host_copy_args()")
        return HostFunction(fn, fn, unsigned(user_data or 0, "user_data"))
    try:
        data = bytes(memoryview(user_data))
    except TypeError:
        raise TypeError(f"user_data is an address or bytes, not {type(user_data).__name__}") from None
    if is_copy and len(data) != _COPY.size:
        raise ValueError(f"HOST_COPY_FN needs user_data from pack_host_copy_args(), not {len(data)} bytes")
    copy = ctypes.create_string_buffer(data)
    return HostFunction(fn, fn, ctypes.addressof(copy), copy)


def host_launch(stream: Any, fn: Callable[..., object], *, user_data: Any = None) -> None:
    """Queue `fn` to run on a thread of the driver's, after what `stream` has now and before what follows.

    `fn` is a callable of no arguments, or a ctypes function of one `void *`, which gets `user_data`: an
    address, or a copy of some bytes. It must not call CUDA. What it raises goes to `sys.unraisablehook`.
    """
    if hasattr(type(stream), "_as_stream"):  # a GraphBuilder
        stream.callback(fn, user_data=user_data)
        return
    stream, function = as_stream(stream), host_function(fn, user_data)
    with using(stream):
        if is_capturing(stream):
            raise RuntimeError("this stream is capturing a graph; give host_launch() its GraphBuilder")
        errand = Errand(function, function.address, function.data)
        try:
            driver.cuLaunchHostFunc(stream._address, _engine.RUN_ERRAND, errand.address)
        except Exception:
            errand.cancel()
            raise


def pack_host_copy_args(dst: Any, src: Any, nbytes: int) -> bytes:
    """The `user_data` with which HOST_COPY_FN copies `nbytes` between addresses, Buffers or host arrays.

    Neither is kept alive. This calls no CUDA function, so a host function may call it.
    """
    size = unsigned(operator.index(nbytes), "nbytes")
    target, source = _host_address(dst, "dst", size), _host_address(src, "src", size)
    if abs(target - source) < size:
        raise ValueError("dst and src overlap")
    return _COPY.pack(target, source, size)


def _host_address(given: Any, name: str, size: int) -> int:
    if isinstance(given, int) and not isinstance(given, bool):
        address, room = unsigned(given, name), size
    elif isinstance(given, Buffer):
        if given.is_closed:
            raise RuntimeError(f"{name} has been closed")
        resource = given.memory_resource  # without one, only what was noted earlier can be known
        is_on_device = given._device >= 0 if resource is None else not resource.is_host_accessible
        if is_on_device:
            raise ValueError(f"{name} is not in memory that the host can use")
        address, room = int(given.handle), given.size
    else:
        address, room = _array_address(given, name)
    if size > room:
        raise ValueError(f"{name} has {room} bytes, but nbytes is {size}")
    if size and not address:
        raise ValueError(f"{name} is a null address")
    return address


def _array_address(given: Any, name: str) -> tuple[int, int]:
    # A scalar has bytes of its own, but is surely meant as an address.
    is_scalar = isinstance(given, bool | ctypes._SimpleCData | ctypes._Pointer) or (
        hasattr(given, "__index__") and not hasattr(given, "__len__")
    )
    try:
        view = memoryview(None if is_scalar else given)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{name} is an int, a Buffer or a host array, not {type(given).__name__}") from None
    if not view.c_contiguous:
        raise ValueError(f"{name} is not C-contiguous")
    if name == "dst" and view.readonly:
        raise BufferError("dst is read-only")
    return address_of(view), view.nbytes
