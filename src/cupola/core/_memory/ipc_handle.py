"""File descriptors for shared memory, and how `multiprocessing` carries them."""

from __future__ import annotations

import operator
import os
import weakref
from multiprocessing import context, reduction
from typing import Any, NoReturn, Self
from uuid import UUID

from .._base.ownership import Made


class IPCAllocationHandle(Made):
    """An open file descriptor for a pool or a piece of virtual memory. `multiprocessing` can send it."""

    _made_by = "a pool's allocation_handle"
    _closer: weakref.finalize[[int], IPCAllocationHandle]
    _fd: int
    _uuid: UUID | None

    @classmethod
    def _adopt(cls, fd: int, uuid: UUID | None = None) -> Self:
        self = object.__new__(cls)
        self._fd, self._uuid = fd, uuid
        self._closer = weakref.finalize(self, os.close, fd)
        self._closer.atexit = False  # a queue's thread may still be sending it
        os.set_inheritable(fd, False)
        return self

    @property
    def handle(self) -> int:
        """The file descriptor; -1 once closed."""
        return -1 if self.is_closed else self._fd

    @property
    def uuid(self) -> UUID | None:
        """The pool's name, if it is known."""
        return self._uuid

    @property
    def is_closed(self) -> bool:
        """Whether close() has been called."""
        return not self._closer.alive

    def close(self) -> None:
        """Close the file descriptor. Closing twice is harmless."""
        self._closer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __int__(self) -> int:
        if self.is_closed:
            raise RuntimeError("IPCAllocationHandle has been closed")
        return self._fd

    def __reduce__(self) -> NoReturn:
        raise TypeError("pickle cannot carry a file descriptor; send it through multiprocessing")


def duplicate(given: int | IPCAllocationHandle) -> IPCAllocationHandle:
    if isinstance(given, IPCAllocationHandle):
        return IPCAllocationHandle._adopt(os.dup(int(given)), given.uuid)
    return IPCAllocationHandle._adopt(os.dup(operator.index(given)))


def _send_handle(handle: IPCAllocationHandle) -> tuple[Any, ...]:
    if starting := context.get_spawning_popen():
        # A new process is handed its descriptors after pickling, when a temporary one would be closed.
        vars(starting).setdefault("_cupola_handles", []).append(handle)
    return _receive_handle, (reduction.DupFd(int(handle)), handle.uuid)


def _receive_handle(sent: Any, uuid: UUID | None) -> IPCAllocationHandle:
    return IPCAllocationHandle._adopt(sent.detach(), uuid)


reduction.register(IPCAllocationHandle, _send_handle)
