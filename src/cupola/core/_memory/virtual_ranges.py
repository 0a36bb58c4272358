"""The two halves of virtual memory: physical chunks, and the address ranges that map them."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any, Self

from ...bindings import driver as raw_driver
from .._base.driver import driver
from .._base.ownership import Owned


class Chunk(Owned):
    """Physical memory, with the access that it gets wherever it is mapped. A mapping keeps it in being."""

    _made_by = "VirtualMemoryResource.allocate, as a chunk"
    size: int
    grants: list[Any]
    is_imported: bool

    @classmethod
    def adopt(cls, handle: Any, size: int, grants: list[Any], is_imported: bool = False) -> Self:
        self = cls.__new__(cls)._own(int(handle), 0, -1, None)
        self.size, self.grants, self.is_imported = size, grants, is_imported
        return self

    def _release(self) -> None:
        driver.cuMemRelease(self._address)


class Range(Owned):
    """A reservation with chunks mapped over all of it. It may continue an earlier Range, which it holds."""

    _made_by = "VirtualMemoryResource.allocate, as a range"
    _chunks: list[Chunk]
    _undo: ExitStack
    start: int  # of the first Range that this continues
    end: int
    is_imported: bool

    @classmethod
    def reserve(cls, chunks: list[Chunk], alignment: int, hint: int) -> Self:
        size = sum(chunk.size for chunk in chunks)
        return cls._map(int(driver.cuMemAddressReserve(size, alignment, hint, 0)), chunks, None)

    def grown(self, chunk: Chunk, alignment: int, hint: int) -> Range:
        """The same memory with `chunk` after it: at the same address, if what follows that is free."""
        status, address = raw_driver.cuMemAddressReserve(chunk.size, 0, self.end, 0)
        if not status:
            if int(address) == self.end:
                return self._map(self.end, [chunk], self)
            driver.cuMemAddressFree(address, chunk.size)
        return self.reserve([*self.chunks(), chunk], alignment, hint)

    @classmethod
    def _map(cls, address: int, chunks: list[Chunk], before: Range | None) -> Self:
        """Takes over the reservation at `address`. Nothing is left if this fails."""
        with ExitStack() as undo:
            undo.callback(driver.cuMemAddressFree, address, sum(chunk.size for chunk in chunks))
            end = address
            for chunk in chunks:
                driver.cuMemMap(end, chunk.size, 0, chunk._address, 0)
                undo.callback(driver.cuMemUnmap, end, chunk.size)
                if chunk.grants:
                    driver.cuMemSetAccess(end, chunk.size, chunk.grants, len(chunk.grants))
                end += chunk.size
            self = cls.__new__(cls)._own(address, 0, -1, before)
            self._undo = undo.pop_all()
        self._chunks, self.start, self.end = chunks, before.start if before else address, end
        self.is_imported = before.is_imported if before else chunks[0].is_imported
        return self

    def chunks(self) -> list[Chunk]:
        """All of them from `start`, in order."""
        backwards: list[Chunk] = []
        each: object = self
        while isinstance(each, Range):
            backwards += reversed(each._chunks)
            each = each._owner
        return backwards[::-1]

    def _release(self) -> None:
        self._undo.close()
