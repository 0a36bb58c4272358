"""The few classes that programs expect to do more than their C type says."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class _UpToNul(property):
    """A `char[n]` field that holds text. It reads as the bytes before the first NUL."""

    is_list = False

    def __init__(self, field: Any) -> None:
        super().__init__(lambda owner: field.__get__(owner).partition(b"\0")[0], field.__set__)


def set_dsts_srcs(self: Any, dsts: Sequence[Any], srcs: Sequence[Any]) -> None:
    """Sets both lists, and `count` to their length."""
    if len(dsts) != len(srcs):
        raise ValueError(f"set_dsts_srcs(): {len(dsts)} destinations go with {len(srcs)} sources")
    self.dsts, self.srcs, self.count = dsts, srcs, len(dsts)


def adjust(cls: Any) -> None:
    """Called once for each new struct class."""
    name = cls.__name__
    if name == "cudaDeviceProp":
        cls.name = _UpToNul(cls.name)
    elif name in ("CUDA_MEMCPY_BATCH_NODE_PARAMS_V1_st", "cudaMemcpyBatchNodeParams"):
        cls.set_dsts_srcs = set_dsts_srcs
