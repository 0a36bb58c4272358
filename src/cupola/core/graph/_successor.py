"""A second executable graph of a definition, which may find memory that the first left allocated.

Driver 580 corrupts its records of that memory when the new graph frees it by `auto_free_on_launch`, or is
uploaded while it lives; a later copy or free then crashes. An ordinary free does no harm.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...bindings import driver as raw_driver
from .._base.driver import driver
from .._base.options import as_options
from .._base.ownership import using
from .._memory.capture import beside_captures
from .._streams.stream import as_stream, is_capturing
from . import _executable
from ._options import GraphCompleteOptions
from ._support import listed

if TYPE_CHECKING:
    from ._contents import Contents


def instantiate(contents: Contents, given: GraphCompleteOptions | None) -> _executable.Graph:
    options = as_options(GraphCompleteOptions, given)
    if not (left := _unfreed(contents) if contents.root.was_instantiated else []):
        first = _executable.Graph._instantiate(contents, options)
        contents.root.was_instantiated = True
        return first
    made = Graph._instantiate(contents, replace(options, upload_stream=None))
    made._left, made._frees_first = left, options.auto_free_on_launch
    return made


def _unfreed(contents: Contents) -> list[int]:
    """The addresses that the graph allocates more often than it frees."""
    balance: Counter[int] = Counter()
    for node in listed(driver.cuGraphGetNodes, contents.address)[0]:
        kind = contents.record(int(node)).kind
        if kind == "MEM_ALLOC":
            balance[int(driver.cuGraphMemAllocNodeGetParams(node).dptr)] += 1
        elif kind == "MEM_FREE":
            balance[int(driver.cuGraphMemFreeNodeGetParams(node))] -= 1
    return list(+balance)


class Graph(_executable.Graph):
    """Until its first launch it is not uploaded, which that launch then does."""

    __slots__ = ("_frees_first", "_left")
    _frees_first: bool
    _left: list[int]  # empty once it has run

    def launch(self, stream: Any) -> None:
        """Queue the graph on `stream`, after any earlier launch of it."""
        if not (left := self._left):
            return super().launch(stream)
        stream = as_stream(stream)
        with using(self), using(stream):
            if self._frees_first and not is_capturing(stream):
                with beside_captures():
                    for address in left:
                        raw_driver.cuMemFreeAsync(address, stream._address)  # refused unless it is allocated
            self._left = []
            try:
                super().launch(stream)
            except Exception:
                self._left = left
                raise

    def _upload(self, stream: int) -> None:
        if not self._left or self._is_exposed:
            super()._upload(stream)
