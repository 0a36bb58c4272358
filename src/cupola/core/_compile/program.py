"""Compiling CUDA C++ with NVRTC."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any, Self

from ...bindings.checked import NVRTCError, nvrtc
from ...pathfinder import find_nvidia_header_directory
from .._base.options import as_options
from . import probe, ptx, text
from .object_code import ObjectCode
from .options import ProgramOptions, flags

_OUTPUTS = {"cubin": "CUBIN", "ptx": "PTX", "ltoir": "LTOIR"}

# Flags that write or read files of their own, which a probe must neither repeat nor disturb.
_FILE_FLAGS = ("--pch", "--create-pch", "--use-pch", "--time", "--fdevice-time-trace")


@cache
def _toolkit_flags() -> tuple[str, ...]:
    folders = dict.fromkeys(map(find_nvidia_header_directory, ("cudart", "cccl", "nvcc")))
    return tuple(f"--include-path={folder}" for folder in folders if folder)


class _Compilation:
    """One nvrtcProgram. NVRTC takes name expressions only before a compile, so each compile gets its own."""

    def __init__(self, source: str, name: str, probed: Iterable[str] = ()) -> None:
        self.probed = tuple(probed)
        headers, names = ([probe.DECLARATION], [probe.HEADER]) if self.probed else ([], [])
        self.handle = nvrtc.nvrtcCreateProgram(source, name, len(headers), headers, names)
        weakref.finalize(self, nvrtc.nvrtcDestroyProgram, self.handle).atexit = False

    def run(self, options: list[str], expressions: Iterable[str]) -> Self:
        for expression in (*expressions, *map(probe.expression, self.probed)):
            nvrtc.nvrtcAddNameExpression(self.handle, expression)
        if self.probed:
            options = [f"--pre-include={probe.HEADER}", *options]
        nvrtc.nvrtcCompileProgram(self.handle, len(options), options)
        return self

    def output(self, what: str) -> bytes:
        data = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(self.handle))
        getattr(nvrtc, f"nvrtcGet{what}")(self.handle, data)
        return bytes(data)

    def log(self) -> str:
        return self.output("ProgramLog").rstrip(b"\0").decode(errors="replace")

    def lowered(self, expression: str) -> str:
        return str(nvrtc.nvrtcGetLoweredName(self.handle, expression).decode())


class Program:
    """CUDA C++ source, ready to compile. The toolkit's headers need no options."""

    def __init__(
        self, code: str | bytes | bytearray, code_type: str, options: ProgramOptions | None = None
    ) -> None:
        if str(code_type).lower() not in ("c++", "cuda"):
            raise RuntimeError(
                f"code_type is {code_type!r}; Program takes 'c++' (load PTX with ObjectCode.from_ptx)"
            )
        if not isinstance(code, str | bytes | bytearray):
            raise TypeError(f"code must be the source text, not {type(code).__name__}")
        self._source = text.clean(code)
        self._options = as_options(ProgramOptions, options)
        self._name = os.fspath(self._options.name or "default_program")
        self._latest: _Compilation | None = _Compilation(self._source, self._name)

    def compile(self, target_type: str, name_expressions: Iterable[str] = (), logs: Any = None) -> ObjectCode:
        """Compile to "cubin", "ptx" or "ltoir". Raises NVRTCError, with the compiler's log.

        `name_expressions` instantiates templates, such as "scale<float>". `logs` is a file that gets the log.
        """
        if self.is_closed:
            raise RuntimeError("Program has been closed")
        target = str(target_type).lower()
        if target not in _OUTPUTS:
            raise ValueError(f"target_type is {target_type!r}; it must be one of {', '.join(_OUTPUTS)}")
        if self._options.link_time_optimization and target != "ltoir":
            raise ValueError(f"link_time_optimization gives 'ltoir', not {target!r}")
        is_one = isinstance(name_expressions, str | bytes)
        expressions = list(map(os.fsdecode, [name_expressions] if is_one else name_expressions))  # type: ignore[arg-type]
        options = [*flags(self._options, target), *_toolkit_flags()]
        guesses = probe.guess_c_kernels(self._source)
        instances = [expression for expression in expressions if "<" in expression]
        try:
            done = self._latest = self._run(options, expressions, [*guesses.values(), *instances])
        except NVRTCError as error:
            if logs is not None and error.log:
                logs.write(error.log)
            raise
        if logs is not None and (log := done.log()):
            logs.write(log)

        symbols = {expression: done.lowered(expression) for expression in expressions}
        assembly = done.output("PTX") if target != "ltoir" else b""
        plain = (
            [symbol for symbol in ptx.entries(assembly) if not symbol.startswith("_Z")]
            if assembly
            else guesses
        )
        wanted = {symbol: guesses.get(symbol, symbol) for symbol in plain} | {
            symbols[e]: e for e in instances
        }
        return ObjectCode._make(
            done.output(_OUTPUTS[target]),
            target,
            self._name,
            symbols,
            self._probes(done, options, wanted),
            assembly,
        )

    def _run(self, options: list[str], expressions: list[str], probed: list[str]) -> _Compilation:
        """Compiles with the probes if they leave no trace, and otherwise without them."""
        if probed and not any(flag.startswith(_FILE_FLAGS) for flag in options):
            with suppress(NVRTCError):
                done = _Compilation(self._source, self._name, probed).run(options, expressions)
                if probe.NAME not in done.log() and "__nv_name_map" not in done.log():
                    return done
        return _Compilation(self._source, self._name).run(options, expressions)

    def _probes(self, done: _Compilation, options: list[str], wanted: dict[str, str]) -> dict[str, str]:
        """The probe's mangled name for each symbol, from another compile if `done` lacks any."""
        names = set(wanted.values())
        quick = [flag.replace("=sm_", "=compute_") if flag.startswith("-arch") else flag for flag in options]
        quick = [flag for flag in quick if not flag.startswith(_FILE_FLAGS)]
        while not names <= set(done.probed):
            try:
                done = _Compilation(self._source, self._name, sorted(names)).run(quick, ())
            except NVRTCError as error:
                # A kernel that cannot be named, being overloaded say, must not cost the others their types.
                blamed = {name for name in names if probe.expression(name) in (error.log or "")}
                names -= blamed or names
        return {
            symbol: done.lowered(probe.expression(name))
            for symbol, name in wanted.items()
            if name in done.probed
        }

    @property
    def backend(self) -> str:
        """The compiler: "NVRTC"."""
        return "NVRTC"

    @property
    def handle(self) -> Any:
        """The nvrtcProgram of the latest successful compile; null once closed."""
        return self._latest.handle if self._latest else nvrtc.nvrtcProgram()

    @property
    def is_closed(self) -> bool:
        """Whether close() has been called."""
        return self._latest is None

    def close(self) -> None:
        """Release the compiler's memory. Object code already made stays valid."""
        self._latest = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Program name={self._name!r}>"
