"""Views of arrays, compile caches, and operations on batches of buffers."""

import typing as _typing

from .._base.backrefs import on_first_use as _on_first_use

if _typing.TYPE_CHECKING:
    from .._compile.cache import (
        FileStreamProgramCache,
        InMemoryProgramCache,
        ProgramCacheResource,
        make_program_cache_key,
    )
    from .._memory.batches import copy_batch, discard_batch, discard_prefetch_batch, prefetch_batch
    from .._memory.copy_options import CopyOptions, MemcpyOverlapMode, MemcpySrcAccessOrder
    from .._view.decorator import args_viewable_as_strided_memory
    from .._view.view import StridedMemoryView

__all__ = [
    "CopyOptions",
    "FileStreamProgramCache",
    "InMemoryProgramCache",
    "MemcpyOverlapMode",
    "MemcpySrcAccessOrder",
    "ProgramCacheResource",
    "StridedMemoryView",
    "args_viewable_as_strided_memory",
    "copy_batch",
    "discard_batch",
    "discard_prefetch_batch",
    "make_program_cache_key",
    "prefetch_batch",
]

_on_first_use(
    __name__,
    {
        "_compile.cache": (
            "FileStreamProgramCache InMemoryProgramCache ProgramCacheResource make_program_cache_key"
        ),
        "_memory.batches": "copy_batch discard_batch discard_prefetch_batch prefetch_batch",
        "_memory.copy_options": "CopyOptions MemcpyOverlapMode MemcpySrcAccessOrder",
        "_view.decorator": "args_viewable_as_strided_memory",
        "_view.view": "StridedMemoryView",
    },
)
