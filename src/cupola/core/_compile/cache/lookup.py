"""What `cache=` does: finds a record that still holds, or else compiles and stores one."""

import os
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..cxx import FILE_FLAGS
from ..object_code import ObjectCode
from . import formats, headers, keys
from .files import FileStreamProgramCache
from .formats import Record, Stamped
from .resource import MAX_ENTRY_BYTES, ProgramCacheResource

if TYPE_CHECKING:
    from ..listing import Reading

# Source with none of these reads no header and no clock, so its compile need not be watched.
_OUTWARD = ("include", "embed", "__DATE__", "__TIME", "??/")
_RECORDS_FOLDER = ("--device-debug", "--generate-line-info")
_PTXAS_FILES = ("-optf", "-options-file")

_warned: set[str] = set()


def _find(cache: ProgramCacheResource, key: bytes) -> Record | None:
    if not isinstance(cache, ProgramCacheResource):
        raise TypeError(
            f"cache must be a ProgramCacheResource from cupola.core.utils, not {type(cache).__name__}"
        )
    value = cache.get(key)
    if value is None or len(value) > MAX_ENTRY_BYTES:
        return None
    return formats.unpack(key, bytes(value), is_checked=type(cache) is FileStreamProgramCache)


def _store(cache: ProgramCacheResource, tool: str, key: bytes, record: Record) -> None:
    if not record.code or not keys.is_loaded_as_named(tool):
        return
    value = formats.pack(key, record)
    problem = f"an entry can have at most {MAX_ENTRY_BYTES} bytes"
    if len(value) <= MAX_ENTRY_BYTES:
        try:
            cache[key] = value
            return
        except OSError as error:
            problem = error.strerror or str(error)
    if (message := f"compiled code is not being stored in {cache!r}: {problem}") not in _warned:
        _warned.add(message)
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def _uses_files(flags: Sequence[str]) -> bool:
    return any(flag.startswith(FILE_FLAGS) for flag in flags) or any(map(" ".join(flags).count, _PTXAS_FILES))


def code(cache: ProgramCacheResource, tool: str, facts: Sequence[Any], run: Callable[[], bytes]) -> bytes:
    """For a step whose result follows from `facts` alone, the first of which is its flags."""
    key = keys.digest([keys.tool(tool), *facts])
    if record := _find(cache, key):
        return record.code
    made = run()
    if not _uses_files(facts[0]):
        _store(cache, tool, key, Record(made, b"", {}, {}, [], [], Stamped()))
    return made


def compile_cxx(
    cache: ProgramCacheResource,
    source: str,
    name: str,
    flags: list[str],
    expressions: list[str],
    target: str,
    run: Callable[[bool], "tuple[ObjectCode, Reading | None]"],
) -> ObjectCode:
    """`run` is told whether to watch what the compiler reads."""
    folder = os.getcwd() if any(flag in flags for flag in _RECORDS_FOLDER) else ""
    key = keys.digest([keys.tool("nvrtc"), source, name, flags, expressions, target, folder])
    record = _find(cache, key)
    if record and headers.are_unchanged(record):
        return ObjectCode._make(record.code, target, name, record.symbols, record.probes, record.ptx)
    if _uses_files(flags):
        return run(False)[0]

    given = [
        source.replace("\\\n", ""),
        *expressions,
        *(f for f in flags if not f.startswith("--include-path")),
    ]
    is_watched, started = any(word in each for each in given for word in _OUTWARD), time.time_ns()
    made, reading = run(is_watched)
    noted: headers.Noted | None = None if is_watched else ([], [], Stamped())
    if reading:
        with suppress(OSError):
            noted = headers.note(reading, started)
    if noted:
        _store(cache, "nvrtc", key, Record(made._read(), made._ptx, made._symbols, made._probes, *noted))
    return made
