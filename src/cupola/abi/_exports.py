"""Imports a module, and reads its table of C functions and the sizes of its classes. Runs in a child."""

import ctypes
import importlib
import warnings
from typing import Any

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_IMMUTABLE = 1 << 8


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
    """A class statement gives a mutable type, as does Cython for the limited API."""
    return (
        bool(cls.__flags__ & _IMMUTABLE) or "__pyx_vtable__" in vars(cls) or "__reduce_cython__" in vars(cls)
    )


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
