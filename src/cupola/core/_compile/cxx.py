"""Compiling CUDA C++ with NVRTC."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from ...bindings import nvrtc as raw_nvrtc
from ...bindings.checked import NVRTCError, nvrtc
from ...pathfinder import find_nvidia_header_directory
from .._base import backrefs
from . import probe, ptx
from .object_code import ObjectCode

if TYPE_CHECKING:
    from .listing import Reading

OUTPUTS = {"cubin": "CUBIN", "ptx": "PTX", "ltoir": "LTOIR"}

# Flags that write or read files of their own, which a probe must neither repeat nor disturb.
FILE_FLAGS = ("--pch", "--create-pch", "--use-pch", "--time", "--fdevice-time-trace")
_MARK_IN_LOG = re.compile(r"\(1\): error.*unrecognized token")  # what a byte-order mark in a header causes


@cache
def default_folders() -> tuple[str, ...]:
    """The toolkit's headers, and then ours: NVRTC has none of the C library's."""
    folders = dict.fromkeys(map(find_nvidia_header_directory, ("cudart", "cccl", "nvcc")))
    return (*filter(None, folders), os.path.join(os.path.dirname(os.path.abspath(__file__)), "include"))


class Compilation:
    """One nvrtcProgram. NVRTC takes name expressions only before a compile, so each compile gets its own."""

    def __init__(
        self, source: str, name: str, probed: Iterable[str] = (), headers: dict[str, str] | None = None
    ) -> None:
        self.probed = tuple(probed)
        headers = (headers or {}) | ({probe.HEADER: probe.DECLARATION} if self.probed else {})
        self.handle = nvrtc.nvrtcCreateProgram(source, name, len(headers), [*headers.values()], [*headers])
        weakref.finalize(self, nvrtc.nvrtcDestroyProgram, self.handle).atexit = False

    def run(self, flags: list[str], expressions: Iterable[str]) -> Self:
        for expression in (*expressions, *map(probe.expression, self.probed)):
            nvrtc.nvrtcAddNameExpression(self.handle, expression)
        if self.probed:
            flags = [f"--pre-include={probe.HEADER}", *flags]
        nvrtc.nvrtcCompileProgram(self.handle, len(flags), flags)
        return self

    def output(self, what: str) -> bytes:
        data = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(self.handle))
        getattr(nvrtc, f"nvrtcGet{what}")(self.handle, data)
        return bytes(data)

    def log(self) -> str:
        return self.output("ProgramLog").rstrip(b"\0").decode(errors="replace")

    def lowered(self, expression: str) -> str:
        return str(nvrtc.nvrtcGetLoweredName(self.handle, expression).decode())

    def pch_result(self) -> str:
        return str(raw_nvrtc.nvrtcGetPCHCreateStatus(self.handle)[0].name)


class Build:
    """From source to an ObjectCode, in as many runs of NVRTC as that takes: as a rule, one.

    If `is_watched`, then `reading` will tell of the headers, where NVRTC allows.
    """

    def __init__(
        self, source: str, name: str, flags: list[str], expressions: list[str], is_watched: bool
    ) -> None:
        self._source, self._name, self._flags, self._expressions = source, name, flags, expressions
        self._is_watched = is_watched
        self._stand_ins: dict[str, str] = {}
        self.reading: Reading | None = None

    def make(self, target: str) -> tuple[ObjectCode, Compilation]:
        guesses = probe.guess_c_kernels(self._source)
        instances = [each for each in self._expressions if "<" in each]
        probed = [*guesses.values(), *instances]
        try:
            done = self._compile(probed)
        except NVRTCError as error:
            if not _MARK_IN_LOG.search(error.log or ""):
                raise
            done = self._compile_without_marks(probed, error)
        if self._wants_pch() and done.pch_result() == "NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED":
            nvrtc.nvrtcSetPCHHeapSize(nvrtc.nvrtcGetPCHHeapSizeRequired(done.handle))
            done = self._compile(probed)

        symbols = {expression: done.lowered(expression) for expression in self._expressions}
        assembly = done.output("PTX") if target != "ltoir" else b""
        plain = [each for each in ptx.entries(assembly) if not each.startswith("_Z")] if assembly else guesses
        wanted = {symbol: guesses.get(symbol, symbol) for symbol in plain} | {
            symbols[e]: e for e in instances
        }
        code = done.output(OUTPUTS[target])
        return ObjectCode._make(code, target, self._name, symbols, self._probes(done, wanted), assembly), done

    def _wants_pch(self) -> bool:
        return any(flag == "--pch" or flag.startswith("--create-pch") for flag in self._flags)

    def pch_status(self, done: Compilation) -> str | None:
        if not self._wants_pch():
            return None
        statuses = {"NVRTC_SUCCESS": "created", "NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED": "not_attempted"}
        return statuses.get(done.pch_result(), "failed")

    def _start(self, probed: Iterable[str]) -> Compilation:
        return Compilation(self._source, self._name, probed, self._stand_ins)

    def _compile(self, probed: list[str]) -> Compilation:
        """Compiles with the probes if they leave no trace, and otherwise without them."""
        if probed and not any(flag.startswith(FILE_FLAGS) for flag in self._flags):
            with suppress(NVRTCError):
                done = self._run(probed)
                if probe.NAME not in done.log() and "__nv_name_map" not in done.log():
                    return done
        return self._run([])

    def _run(self, probed: list[str]) -> Compilation:
        self.reading = None
        if self._is_watched:
            listing: Any = backrefs.module("_compile.listing")
            with suppress(OSError), listing.listed() as (flag, file):
                try:
                    return self._start(probed).run([*self._flags, flag], self._expressions)
                except NVRTCError as error:
                    if not any(word in (error.log or "") for word in ("-Xcudafe", "--list", "raw listing")):
                        raise
                finally:
                    self.reading = listing.read(file, self._name, self._flags)
            self.reading = None  # no listing can be written, which must not cost the compile
        return self._start(probed).run(self._flags, self._expressions)

    def _compile_without_marks(self, probed: list[str], first_error: NVRTCError) -> Compilation:
        """Repeats the compile until it has shown every header that needs a stand-in."""
        self._is_watched = True
        tried = []
        while self._stand_ins not in tried:
            tried.append(self._stand_ins)
            try:
                outcome: Compilation | NVRTCError = self._compile(probed)
            except NVRTCError as error:
                outcome = error
            needed = self.reading and backrefs.module("_compile.listing").without_marks(self.reading)
            if needed is None:
                break
            if needed == self._stand_ins:
                if isinstance(outcome, NVRTCError):
                    raise outcome from None
                return outcome
            self._stand_ins = needed
        first_error.add_note("If a header starts with a byte-order mark, save it without.")
        raise first_error

    def _probes(self, done: Compilation, wanted: dict[str, str]) -> dict[str, str]:
        """The probe's mangled name for each symbol, from another compile if `done` lacks any."""
        names = set(wanted.values())
        quick = [f.replace("=sm_", "=compute_") if f.startswith("-arch") else f for f in self._flags]
        quick = [flag for flag in quick if not flag.startswith(FILE_FLAGS)]
        while not names <= set(done.probed):
            try:
                done = self._start(sorted(names)).run(quick, ())
            except NVRTCError as error:
                # A kernel that cannot be named, being overloaded say, must not cost the others their types.
                blamed = {name for name in names if probe.expression(name) in (error.log or "")}
                names -= blamed or names
        return {
            symbol: done.lowered(probe.expression(name))
            for symbol, name in wanted.items()
            if name in done.probed
        }
