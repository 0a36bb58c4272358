"""The child process: everything that runs the package's code or Cython's happens here."""

import ctypes
import importlib
import json
import math
import os
import resource
import signal
import warnings
from multiprocessing.connection import Connection
from typing import Any

from ._discover import locate, modules_in
from ._pxd import declarations

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_HEAP_TYPE = 1 << 9


def _name(key: object) -> str:
    """To deprecate a function, SciPy swaps its key for an object that equals the name and warns."""
    with warnings.catch_warnings(action="ignore"):
        for name in (key, *getattr(key, "__dict__", {}).values()):
            if isinstance(name, str) and key == name:
                return name
    raise TypeError(f"__pyx_capi__ has a key of type {type(key).__name__}, not a name")


def _signatures(module: object) -> dict[str, str]:
    signatures = {}
    for key, capsule in getattr(module, "__pyx_capi__", {}).items():
        name = _name(key)
        if type(capsule).__name__ != "PyCapsule":
            raise TypeError(f"__pyx_capi__[{name!r}] is of type {type(capsule).__name__}, not a capsule")
        signatures[name] = (_capsule_name(capsule) or b"").decode(errors="backslashreplace")
    return signatures


def _is_compiled(cls: type) -> bool:
    return not cls.__flags__ & _HEAP_TYPE or not {"__pyx_vtable__", "__reduce_cython__"}.isdisjoint(vars(cls))


def exports(name: str, wanted: list[str]) -> dict[str, Any] | None:
    """What importing the module shows, or None if there is no such module.

    "sizes" has every class in it, and those of `wanted` that it makes on demand; "own" names the extension
    types that it defines.
    """
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return None
        raise
    members = {**vars(module), **{key: getattr(module, key, None) for key in wanted}}
    classes = {key: value for key, value in members.items() if issubclass(type(value), type)}
    is_cython = "__pyx_capi__" in members or "__test__" in members
    return {
        "functions": _signatures(module),
        "sizes": {key: cls.__basicsize__ for key, cls in classes.items()},
        "own": [
            key
            for key, cls in classes.items()
            if is_cython and _is_compiled(cls) and (cls.__module__, cls.__name__) == (module.__name__, key)
        ],
    }


def package_folders(package: str) -> list[str]:
    """A package may change its `__path__` when it is imported."""
    return list(importlib.import_module(package).__path__)


_REQUESTS: dict[str, Any] = {
    function.__name__: function for function in (locate, package_folders, modules_in, exports, declarations)
}


def serve(descriptor: int) -> None:
    """Answer requests until the parent goes."""
    os.set_inheritable(descriptor, False)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    connection = Connection(descriptor)
    while True:
        timeout, request, arguments = connection.recv()
        signal.alarm(math.ceil(timeout) + 5)  # ends a hang even if the parent has been killed
        try:
            reply = json.dumps([None, _REQUESTS[request](*arguments)])
        except BaseException as error:
            reply = json.dumps([f"raised {type(error).__name__}: {' '.join(str(error).split())[:400]}", None])
        signal.alarm(0)
        connection.send_bytes(reply.encode())
