"""Failures that the engine meets on core's behalf."""

import warnings

from ... import _engine
from ...bindings._errors import FAULTS
from ...bindings._library import library


class CUDAWarning(RuntimeWarning):
    """Releasing a resource failed where no exception can be raised, such as in the garbage collector."""


_first_fault: dict[None, object] = {}


def warn_unreleased(what: str, error: BaseException) -> None:
    """After a kernel's fault every release fails, so only the first says so."""
    mine = object()
    if getattr(error, "status", None) in FAULTS and _first_fault.setdefault(None, mine) is not mine:
        return
    warnings.warn(f"a {what} could not be released: {error}", CUDAWarning, stacklevel=2)


def _driver_error(function: str, status: int) -> Exception:
    error = library("driver").failure(function, status)
    if function == "cuCtxGetDevice":
        error.add_note("A default stream needs a current device: call Device().set_current() on this thread.")
    return error


_engine.set_hooks(warn_unreleased=warn_unreleased, driver_error=_driver_error)
