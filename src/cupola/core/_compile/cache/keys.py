"""Keys: a digest of everything that decides a compile's result, apart from its headers."""

import hashlib
import marshal
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from ....pathfinder import DynamicLibNotFoundError
from ....pathfinder._libraries import find_file
from ..._base import backrefs
from ..._base.driver import driver
from ..._base.options import as_options
from .. import flags, text
from ..options import ProgramOptions, extra_modules, nvrtc_flags, nvvm_flags
from ..program import TARGETS, as_expressions, language

# Not Cupola's version, so that entries outlive an upgrade. Raise it only if stored results would be wrong.
_EDITION = 1

_WRITE_FILES = ("create_pch", "time", "fdevice_time_trace")
_READ_FILES = {
    "c++": ("include_path", "pre_include", "pch", "use_pch", "pch_dir"),
    "nvvm": ("use_libdevice",),
    "ptx": (),
}


def digest(facts: list[Any]) -> bytes:
    """Of nested lists and tuples of str and bytes. Marshal's version 2 gives equal values equal bytes."""
    return hashlib.sha256(marshal.dumps(facts, 2)).digest()


def _identity(library: str) -> str:
    path = os.path.realpath(find_file(library))
    status = os.stat(path)
    return f"{path} {status.st_size} {status.st_mtime_ns}"


_first_identity = cache(_identity)


def tool(name: str) -> str:
    """Tells one build of a compiler from any other, without loading it. Patch releases share a version."""
    if name != "driver":
        return f"{_EDITION} {_first_identity(name)}"
    known = f"{_EDITION} {driver.cuDriverGetVersion()} {backrefs.device().name}"
    with suppress(DynamicLibNotFoundError):
        known += _first_identity("cuda")
    return known


def is_loaded_as_named(name: str) -> bool:
    """False if another copy got loaded after `tool` looked, or the file was replaced since it was loaded."""
    if name == "driver":
        return True
    try:
        with open("/proc/self/maps", "rb") as maps:
            is_replaced = os.fsencode(f"{os.path.realpath(find_file(name))} (deleted)") in maps.read()
        if not is_replaced and _identity(name) == _first_identity(name):
            return True
    except OSError:
        pass
    _first_identity.cache_clear()
    return False


def make_program_cache_key(
    *,
    code: str | bytes,
    code_type: str,
    options: ProgramOptions,
    target_type: str,
    name_expressions: Sequence[str | bytes | bytearray] = (),
    extra_digest: bytes | None = None,
) -> bytes:
    """A key under which to store code yourself. `Program.compile(cache=...)` has keys of its own.

    It covers no header: options that read files need an `extra_digest` of those, or raise ValueError, as do
    options that write files.
    """
    kind, target, options = language(code_type), str(target_type).lower(), as_options(ProgramOptions, options)
    if target not in TARGETS.get(kind, ()):
        raise ValueError(f"code_type {code_type!r} cannot be compiled to target_type {target_type!r}")
    if not isinstance(code, str | bytes | bytearray):
        raise TypeError(f"code must be a str or bytes, not {type(code).__name__}")
    if not isinstance(extra_digest, bytes | bytearray | memoryview | None):
        raise TypeError(f"extra_digest must be bytes, not {type(extra_digest).__name__}")
    name = "".join(flags.read(options, "name", flags.path))
    if kind == "c++" and (writing := [each for each in _WRITE_FILES if getattr(options, each)]):
        raise ValueError(f"a compile with {writing[0]} writes a file, which a cache hit would not")
    reading = [each for each in _READ_FILES[kind] if getattr(options, each)]
    reading += ["a folder in its name"] * (kind == "c++" and os.sep in name)
    if reading and extra_digest is None:
        raise ValueError(
            f"a compile with {reading[0]} reads files: give their extra_digest, or use compile(cache=...)"
        )
    if kind == "ptx":
        compiler = "nvjitlink" if backrefs.module("_compile.link_backends").nvjitlink_version() else "driver"
    else:
        compiler = "nvvm" if kind == "nvvm" else "nvrtc"
    sources = [(name, code), *extra_modules(options)]
    return digest(
        [
            "by hand",
            tool(compiler),
            [kind, target, str(bool(options.use_libdevice))],
            (nvvm_flags if kind == "nvvm" else nvrtc_flags)(options, target),
            [
                (str(label), text.encode(each) if isinstance(each, str) else bytes(each))
                for label, each in sources
            ],
            sorted(as_expressions(name_expressions)),
            [] if extra_digest is None else [bytes(extra_digest)],
        ]
    )
