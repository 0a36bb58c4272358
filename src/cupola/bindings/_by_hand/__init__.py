"""What no argument kind covers. model/REPORT.md lists it.

Each library has a companion module here, with:

- `open_library()`, which gives the loader its Provider;
- `failure(function, status, first_argument)`, which makes the exception for a status;
- each name under [by_hand] and [extras] in its overrides. In a library with two faces a function returns
  `(status, *outputs)`, and the checked form is derived.
"""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from ... import _engine
from .._errors import CUDAError, failed
from .._library import Library

Result = tuple[Any, ...]
F = TypeVar("F", bound=Callable[..., Any])


def public_form(owner: Library, name: str, how: bool | str, checked: bool) -> Any:
    """`how` is True, or the name of the function that gives the size of this one's output."""
    made = _sized(owner, name, how) if isinstance(how, str) else getattr(owner.companion(), name)
    if made is sizeof or not isinstance(made, FunctionType | type):
        return made
    made.__module__ = owner.module
    if isinstance(made, FunctionType):  # a class may have a second name, and keeps its first
        made.__name__ = made.__qualname__ = name
    if getattr(made, "has_no_status", False):
        return made
    if getattr(made, "shows_raw_signature", False):
        like(owner.raw(name), made)
    needs_checking = (
        checked and isinstance(made, FunctionType) and (isinstance(how, str) or not owner.is_snake)
    )
    return _raising(owner, name, made) if needs_checking else made


def _raising(owner: Library, name: str, plain: Callable[..., Result]) -> Callable[..., Any]:
    @functools.wraps(plain)
    def raising(*args: Any, **keywords: Any) -> Any:
        status, *outputs = plain(*args, **keywords)
        if status:
            raise owner.failure(name, status)
        return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None

    raising.__module__ = owner.module_of(checked=True)
    return raising


def like(raw: _engine.Function, wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a wrapper that takes `*args, **keywords` the signature and the docstring of what it wraps."""
    wrapper.__signature__ = raw.__signature__  # type: ignore[attr-defined]
    wrapper.__doc__ = raw.__doc__
    return wrapper


def has_no_status(function: F) -> F:
    """Marks an extra that returns only its value, on both faces."""
    function.has_no_status = True  # type: ignore[attr-defined]
    return function


def shows_raw_signature(function: F) -> F:
    """Puts `like` off until the function is asked for, since its signature depends on the line."""
    function.shows_raw_signature = True  # type: ignore[attr-defined]
    return function


def _sized(owner: Library, name: str, size_function: str) -> Callable[..., Result]:
    """The library writes its whole output into whatever it is given, so the size is checked first."""
    raw, measure = owner.raw(owner.key(name)), owner.raw(size_function)
    signature = raw.__signature__

    def getter(*args: Any, **keywords: Any) -> Result:
        handle, out = signature.bind(*args, **keywords).args
        status, size = measure(handle)
        if status or not size:
            return (status,)
        if not isinstance(out, int):
            room = 0 if out is None else memoryview(out).nbytes
            if room < size:
                raise ValueError(
                    f"{name}() writes {size} bytes, but the buffer has {room}; see {measure.__name__}()"
                )
            if room == 1 and type(out) is bytes:
                out = bytearray(1)  # Python shares its one-byte objects, and the output is only a NUL
        result: Result = raw(handle, out)
        return result

    return like(raw, getter)


def read_log(owner: Library, function: str, handle: object) -> str | None:
    """The text from a function under [sized_by], for an error message."""
    status, size = owner.raw(owner.entry(function)[-1])(handle)
    if status or not size:
        return None
    log = bytearray(size + 1)  # nvJitLink leaves the NUL out of its count
    owner.raw(function)(handle, log)
    return log.rstrip(b"\0\n").decode(errors="replace") or None


def sizeof(objType: type) -> int:
    """The size in bytes of the C type behind a struct, handle or enum class."""
    ctype = getattr(objType, "_type", None)
    if not isinstance(ctype, _engine.Type):
        raise TypeError(f"sizeof() takes a struct, handle or enum class, not {objType!r}")
    return ctype.size


def status_error(kind: type[CUDAError], status: Any, function: str, log: str | None = None) -> CUDAError:
    """For the libraries whose only explanation is the name of the status, and maybe a log."""
    return failed(
        kind(f"{function} failed with {status.name}" + (f":\n{log}" if log else "")), function, status, log
    )
