"""NumPy's dtypes for DLPack's elements, and back. NumPy is imported only when one is asked for."""

import importlib
from functools import cache
from typing import Any

from .._interop import dlpack


def as_dtype(given: Any) -> Any:
    return importlib.import_module("numpy").dtype(given)


@cache
def named(name: str) -> Any:
    if dlpack.element_named(name) == dlpack.NO_ELEMENT:
        raise TypeError(f"NumPy has no dtype for the element type {name}")
    if not name.startswith(("bfloat", "float8")):
        return as_dtype(name)
    try:
        return as_dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except (ImportError, AttributeError) as error:
        raise NotImplementedError(f"the dtype {name} needs a recent ml_dtypes; install that") from error


def name_of(dtype: Any) -> str:
    return f"{'' if dtype.isnative else 'big-endian '}{dtype.name}"


def of_interface(interface: dict[str, Any], obj: Any) -> Any:
    """The object's own dtype says more of a struct or a small float than the interface can."""
    own = getattr(obj, "dtype", None)
    return own if getattr(own, "str", None) == interface["typestr"] else as_dtype(interface["typestr"])
