"""Compile caches. `cupola.core.utils` is their public home."""

from .files import FileStreamProgramCache
from .keys import make_program_cache_key
from .resource import InMemoryProgramCache, ProgramCacheResource

__all__ = ["FileStreamProgramCache", "InMemoryProgramCache", "ProgramCacheResource", "make_program_cache_key"]
