"""Keeps objects alive until a thread of the driver's says that it is done with them (native/host.c)."""

import ctypes
import os
from typing import Any

from ... import _engine
from ...bindings._callbacks import for_good, wait_at_exit

# Not even the interpreter's shutdown may free a record that the driver can still write to.
_pending: dict[int, "Errand"] = for_good({})
_crowd = 1  # at so many, a new errand sweeps: the main thread does not while it waits, as in join()


class Errand:
    """`address` is the user data for _engine.RUN_ERRAND, which calls `function(data)` and then says so, or
    for _engine.MARK_DONE, which only says so. `kept` is then let go of, but never on the driver's thread."""

    __slots__ = ("_kept", "_record", "address")

    def __init__(self, kept: Any, function: int = 0, data: int = 0) -> None:
        if len(_pending) >= _crowd:
            sweep()
        self._kept = kept
        self._record = (ctypes.c_uint64 * 3)(0, function, data)
        self.address = ctypes.addressof(self._record)
        _pending[self.address] = self

    def cancel(self) -> None:
        """For one that never reached the driver."""
        _pending.pop(self.address, None)


def sweep() -> None:
    global _crowd
    for errand in list(_pending.values()):
        if errand._record[0]:
            errand.cancel()
    _crowd = 2 * len(_pending) + 1


def _has_function_to_run() -> bool:
    return any(errand._record[1] and not errand._record[0] for errand in list(_pending.values()))


wait_at_exit(_has_function_to_run)
os.register_at_fork(after_in_child=_pending.clear)
_engine.set_hooks(sweep=sweep)
