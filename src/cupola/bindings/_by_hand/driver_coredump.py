"""The settings for core dumps. Unlike other attributes they come with a size, and a path is held in place."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

from .._library import library
from .._options import value_type
from . import Result

if TYPE_CHECKING:
    from ..driver import CUresult

_PATH_BYTES = 1024  # the driver's limit, with the NUL

_driver = library("driver")


def _get(name: str, setting: int) -> Result:
    ctype = value_type(_driver, "CUcoredumpSettings", setting)
    is_path = ctype.name == "text"
    room = ctypes.create_string_buffer(_PATH_BYTES if is_path else ctype.size)
    status, _ = _driver.raw(name)(setting, room, len(room))
    return status, None if status else room.value if is_path else ctype.read(ctypes.addressof(room))


def _set(name: str, setting: int, value: Any) -> Result:
    ctype = value_type(_driver, "CUcoredumpSettings", setting)
    room = ctypes.create_string_buffer(ctype.size)
    kept = ctype.write(ctypes.addressof(room), value)
    if ctype.name == "text":
        room = ctypes.create_string_buffer(ctype.read(ctypes.addressof(room)))
    del kept
    return (_driver.raw(name)(setting, room, len(room))[0],)


def cuCoredumpGetAttribute(attrib: int) -> tuple[CUresult, Any]:
    """Returns a setting of the current context: a bool, flags, or a path as bytes."""
    return _get("cuCoredumpGetAttribute", attrib)


def cuCoredumpGetAttributeGlobal(attrib: int) -> tuple[CUresult, Any]:
    """Returns a setting of the whole process: a bool, flags, or a path as bytes."""
    return _get("cuCoredumpGetAttributeGlobal", attrib)


def cuCoredumpSetAttribute(attrib: int, value: Any) -> tuple[CUresult]:
    """Changes a setting of the current context."""
    return _set("cuCoredumpSetAttribute", attrib, value)


def cuCoredumpSetAttributeGlobal(attrib: int, value: Any) -> tuple[CUresult]:
    """Changes a setting of the whole process."""
    return _set("cuCoredumpSetAttributeGlobal", attrib, value)
