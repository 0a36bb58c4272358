"""Programs in CUDA C++, PTX or NVVM IR."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from ...bindings.checked import CUDAError, nvrtc
from .._base import backrefs
from .._base.options import as_options
from . import cxx, flags, text
from .object_code import ObjectCode
from .options import ProgramOptions, nvrtc_flags, nvvm_flags

if TYPE_CHECKING:
    from .._base.enums import CompilerBackendType, PCHStatusType
    from .cache import ProgramCacheResource
    from .linker import Linker

TARGETS = {"c++": ("cubin", "ptx", "ltoir"), "ptx": ("cubin", "ptx"), "nvvm": ("ptx", "ltoir")}
_SUFFIXES = {".ptx": "ptx", ".ll": "nvvm", ".bc": "nvvm"}
_DEFAULT_NAME = "default_program"
_DEFAULTS = ProgramOptions()

# What the linker, which compiles PTX, takes over from ProgramOptions.
_FOR_PTX = (
    "arch max_register_count debug lineinfo ftz prec_div prec_sqrt fma ptxas_options split_compile no_cache"
)


def language(code_type: object) -> str:
    name = str(code_type).lower()
    return "c++" if name == "cuda" else name


def as_expressions(given: Any) -> list[str]:
    return [str(os.fsdecode(each)) for each in ([given] if isinstance(given, str | bytes) else given or ())]


class Program:
    """Source in "c++", "ptx" or "nvvm" (text or bitcode). The toolkit's headers need no options."""

    def __init__(
        self, code: str | bytes | bytearray, code_type: str, options: ProgramOptions | None = None
    ) -> None:
        self._language = language(code_type)
        if self._language not in TARGETS:
            raise RuntimeError(f"code_type is {code_type!r}; it must be one of {', '.join(TARGETS)}")
        if not isinstance(code, str | bytes | bytearray):
            hint = "; for a file, use Program.from_file" if isinstance(code, os.PathLike) else ""
            raise TypeError(f"code must be the source text, not {type(code).__name__}{hint}")
        self._options = _DEFAULTS if options is None else as_options(ProgramOptions, options)
        self._name = "".join(flags.read(self._options, "name", flags.path)) or _DEFAULT_NAME
        if self._options.extra_sources and self._language != "nvvm":
            raise ValueError(f"extra_sources is for NVVM IR, not {self._language}; use a Linker")
        self._source: Any
        if self._language == "c++":
            self._source = text.source(code)
        elif self._language == "nvvm":
            self._source = backrefs.module("_compile.nvvm_ir").module(code)
        else:
            self._source = text.encode(code) if isinstance(code, str) else bytes(code)
            if self._options.numba_debug:
                warnings.warn("numba_debug has no effect on a PTX program", UserWarning, stacklevel=2)
        self._latest: Any = None  # made on need, so that a cache hit loads no compiler
        self._pch_status: str | None = None
        self._is_closed = False

    @classmethod
    def from_file(
        cls, path: str | os.PathLike[str], code_type: str | None = None, options: ProgramOptions | None = None
    ) -> Self:
        """The program in a file: PTX for .ptx, NVVM IR for .ll and .bc, and otherwise C++.

        Headers beside the file are found, and messages name the file unless `options` gives another name.
        """
        path = os.path.join(os.getcwd(), os.fsdecode(path))
        with open(path, "rb") as file:
            code = file.read()
        code_type = code_type or _SUFFIXES.get(os.path.splitext(path)[1].lower(), "c++")
        options = as_options(ProgramOptions, options)
        if options.name in (None, _DEFAULT_NAME):
            options = replace(options, name=path)
        elif language(code_type) == "c++" and not options.no_source_include:
            folders = flags.read(options, "include_path", flags.paths)
            options = replace(options, include_path=[os.path.dirname(path), *folders])
        return cls(code, code_type, options)

    def compile(
        self,
        target_type: str,
        name_expressions: Iterable[str] = (),
        logs: Any = None,
        *,
        cache: ProgramCacheResource | None = None,
    ) -> ObjectCode:
        """Compile to "cubin", "ptx" or "ltoir". A failure raises a CUDAError with the compiler's log.

        `name_expressions` instantiates templates, such as "scale<float>". `logs` is a file that gets the log;
        it gets nothing if the code comes from `cache`.
        """
        if self._is_closed:
            raise RuntimeError("Program has been closed")
        target, targets = str(target_type).lower(), TARGETS[self._language]
        if target not in targets:
            raise ValueError(
                f"target_type is {target_type!r}; {self._language} compiles to {', '.join(targets)}"
            )
        if logs is not None and not hasattr(logs, "write"):
            raise TypeError(f"logs must be a file, such as sys.stderr, not {type(logs).__name__}")
        self._pch_status = None

        def write(log: str | None) -> None:
            if log and logs is not None:
                logs.write(log)

        try:
            if self._language == "c++":
                return self._compile_cxx(target, as_expressions(name_expressions), write, cache)
            return (self._compile_ptx if self._language == "ptx" else self._compile_ir)(target, write, cache)
        except CUDAError as error:
            write(error.log)
            raise

    def _compile_cxx(
        self, target: str, expressions: list[str], write: Callable[[str], None], cache: Any
    ) -> ObjectCode:
        made = nvrtc_flags(self._options, target)
        if self._options.link_time_optimization and target != "ltoir":
            raise ValueError(f"link_time_optimization gives 'ltoir', not {target!r}")
        made += (f"--include-path={folder}" for folder in cxx.default_folders())

        def run(is_watched: bool) -> tuple[ObjectCode, Any]:
            build = cxx.Build(self._source, self._name, made, expressions, is_watched)
            code, done = build.make(target)
            self._latest, self._pch_status = done, build.pch_status(done)
            write(done.log())
            return code, build.reading

        if cache is None:
            return run(False)[0]
        found: ObjectCode = _caching().compile_cxx(
            cache, self._source, self._name, made, expressions, target, run
        )
        return found

    def _compile_ir(self, target: str, write: Callable[[str], None], cache: Any) -> ObjectCode:
        nvvm_ir, made = backrefs.module("_compile.nvvm_ir"), nvvm_flags(self._options, target)
        modules, libdevice = nvvm_ir.inputs(self._name, self._source, self._options)

        def run() -> bytes:
            done = nvvm_ir.Compilation(modules, libdevice)
            code: bytes = done.run(made)
            self._latest = done
            write(done.log())
            return code

        code = run() if cache is None else _caching().code(cache, "nvvm", [made, modules, libdevice], run)
        return ObjectCode._make(code, target, self._name, {}, {}, b"")

    def _compile_ptx(self, target: str, write: Callable[[str], None], cache: Any) -> ObjectCode:
        linker = self._linker()
        code = linker.link(target, cache=cache)
        self._latest = linker
        write(linker.get_info_log())
        return code

    def _linker(self) -> Linker:
        options = {name: getattr(self._options, name) for name in _FOR_PTX.split()}
        options |= {"name": self._name, "time": bool(self._options.time)}
        source = ObjectCode.from_ptx(self._source, name=self._name)
        linker: Linker = backrefs.module("_compile.linker").Linker(source, options=options)
        return linker

    @property
    def backend(self) -> CompilerBackendType:
        """The compiler: "NVRTC", "NVVM", or for PTX "nvJitLink" or "driver"."""
        if self._language == "ptx":
            return backrefs.module("_compile.linker").Linker.which_backend()  # type: ignore[no-any-return]
        backends: type[CompilerBackendType] = backrefs.module("_base.enums").CompilerBackendType
        return backends.NVRTC if self._language == "c++" else backends.NVVM

    @property
    def pch_status(self) -> PCHStatusType | None:
        """Whether the latest compile "created" a precompiled header; None unless it was asked to."""
        return backrefs.module("_base.enums").PCHStatusType(self._pch_status) if self._pch_status else None

    @property
    def handle(self) -> Any:
        """The backend's handle for the latest successful compile; null once closed."""
        if self._is_closed:
            return nvrtc.nvrtcProgram() if self._language == "c++" else 0
        if self._latest is None:
            if self._language == "nvvm":
                nvvm_ir = backrefs.module("_compile.nvvm_ir")
                self._latest = nvvm_ir.Compilation(*nvvm_ir.inputs(self._name, self._source, self._options))
            else:
                is_cxx = self._language == "c++"
                self._latest = cxx.Compilation(self._source, self._name) if is_cxx else self._linker()
        return self._latest.handle

    @property
    def is_closed(self) -> bool:
        """Whether close() has been called."""
        return self._is_closed

    def close(self) -> None:
        """Release the compiler's memory. Object code already made stays valid."""
        self._is_closed, self._latest = True, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Program name={self._name!r}>"


def _caching() -> Any:
    return backrefs.module("_compile.cache.lookup")
