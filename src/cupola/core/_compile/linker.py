"""Linking object code."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from ...bindings.checked import CUDAError
from .._base import backrefs
from .._base.enums import CompilerBackendType
from .._base.options import as_options
from . import flags, images, link_backends, ptx
from .link_backends import DriverLink, Input, JitLink
from .linker_options import LinkerOptions, nvjitlink_flags
from .mangling import demangle
from .object_code import ObjectCode

if TYPE_CHECKING:
    from .cache import ProgramCacheResource

_TARGETS = ("cubin", "ptx", "ltoir")
_WITHOUT_LTOIR = {"cubin", "ptx"}


class Linker:
    """Links relocatable code of any form. The result keeps the inputs' signatures and name expressions."""

    def __init__(self, *object_codes: ObjectCode, options: LinkerOptions | None = None) -> None:
        if not object_codes:
            raise ValueError("a Linker needs at least one ObjectCode")
        for code in object_codes:
            if not isinstance(code, ObjectCode):
                raise TypeError(f"a Linker takes each ObjectCode as an argument, not a {type(code).__name__}")
        self._options = as_options(LinkerOptions, options)
        self._codes = object_codes
        self._inputs = [each for code in object_codes for each in _inputs(code)]
        self._latest: JitLink | DriverLink | None = None
        self._logs = {"error": "", "info": ""}

    @classmethod
    def which_backend(cls) -> CompilerBackendType:
        """nvJitLink if version 12.3 or later is installed, and otherwise the driver."""
        has_nvjitlink = link_backends.nvjitlink_version()
        return CompilerBackendType.NVJITLINK if has_nvjitlink else CompilerBackendType.DRIVER

    def link(self, target_type: str, *, cache: ProgramCacheResource | None = None) -> ObjectCode:
        """Link to a "cubin", or from LTO-IR also to "ptx" or "ltoir". A failure raises a CUDAError."""
        self._check_open()
        target = str(target_type).lower()
        if target not in _TARGETS:
            raise ValueError(f"target_type is {target_type!r}; it must be one of {', '.join(_TARGETS)}")
        if target != "cubin" and self.which_backend() == CompilerBackendType.DRIVER:
            raise ValueError(
                f"linking to {target!r} needs nvJitLink; `cupola doctor` tells how to install it"
            )
        if target == "ltoir" and any(each.code_type in _WITHOUT_LTOIR for each in self._inputs):
            raise ValueError("linking to 'ltoir' would drop the inputs that are PTX or cubins")
        options = self._settled(target)
        self._logs = {"error": "", "info": ""}
        run = partial(self._run, options, target)
        if cache is None:
            return self._result(run(), options, target)
        tool = "nvjitlink" if self.which_backend() == CompilerBackendType.NVJITLINK else "driver"
        facts = [nvjitlink_flags(options), target, [*map(tuple, self._inputs)]]
        return self._result(
            backrefs.module("_compile.cache.lookup").code(cache, tool, facts, run), options, target
        )

    def _settled(self, target: str) -> LinkerOptions:
        """The options, with what follows from the inputs and the target."""
        options, types = self._options, {each.code_type for each in self._inputs}
        nvjitlink_flags(options)  # refuses bad values before any is overruled
        optimizes = options.link_time_optimization
        if target == "cubin" and types <= _WITHOUT_LTOIR:
            optimizes = False  # nvJitLink fails if it has nothing to optimize
        elif optimizes is None:
            optimizes = "ltoir" in types or target != "cubin"
        arch = flags.architecture(options.arch, "sm")
        return replace(
            options, arch=arch, link_time_optimization=optimizes, ptx=target == "ptx", numba_debug=None
        )

    def _start(self, options: LinkerOptions) -> JitLink | DriverLink:
        if self.which_backend() == CompilerBackendType.DRIVER:
            return DriverLink(options, self._inputs)
        _refuse_duplicates(self._inputs)
        return JitLink(options, self._inputs)

    def _run(self, options: LinkerOptions, target: str) -> bytes:
        try:
            self._latest = link = self._start(options)
            code = link.finish(target)
        except CUDAError as error:
            self._logs["error"] = error.log or ""
            raise
        self._logs = {kind: link.log(kind) for kind in self._logs}
        return code

    def _result(self, linked: bytes, options: LinkerOptions, target: str) -> ObjectCode:
        codes = self._codes
        made = ObjectCode._make(
            linked,
            target,
            "".join(flags.read(options, "name", flags.path)),
            {name: symbol for code in codes for name, symbol in code._symbols.items()},
            {symbol: probe for code in codes for symbol, probe in code._probes.items()},
            b"",
        )
        if target == "cubin":
            made._ptx = b"\0".join(code._assembly() or ptx.MISSING for code in codes)
            if all(code.code_type == "ltoir" for code in codes) and not options.incremental:
                made._find_ptx = partial(_optimized_ptx, replace(options, ptx=True), self._inputs)
        return made

    def get_error_log(self) -> str:
        """The errors of the latest link."""
        self._check_open()
        return self._logs["error"]

    def get_info_log(self) -> str:
        """What the latest link reported, with `verbose` or `time`. It is empty after a cache hit."""
        self._check_open()
        return self._logs["info"]

    def _check_open(self) -> None:
        if self.is_closed:
            raise RuntimeError("Linker has been closed")

    @property
    def handle(self) -> Any:
        """The nvJitLinkHandle or CUlinkState of the latest link; 0 once closed."""
        if self.is_closed:
            return 0
        self._latest = self._latest or self._start(self._settled("ptx" if self._options.ptx else "cubin"))
        return self._latest.handle

    @property
    def is_closed(self) -> bool:
        """Whether close() has been called."""
        return not self._codes

    def close(self) -> None:
        """Release the linker's memory. Object code already made stays valid."""
        self._codes, self._inputs, self._latest = (), [], None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _inputs(code: ObjectCode) -> list[Input]:
    name = str(code.name or (code.code if isinstance(code.code, str) else code.code_type))
    if code.code_type != "cubin" or not images.is_linked(code._image):
        return [Input(code.code_type, code._image, name)]
    # nvJitLink would leave such a cubin out, and report success.
    if not ptx.is_whole(code._assembly()):
        raise ValueError(f"the cubin {name!r} cannot be linked; compile it with relocatable_device_code=True")
    return [Input("ptx", unit, name) for unit in ptx.units(code._assembly())]


def _refuse_duplicates(inputs: list[Input]) -> None:
    """nvJitLink only prints this error, and goes on to report success or to crash."""
    owners: dict[str, Input] = {}
    for each in inputs if len(inputs) > 1 else ():
        read = {"cubin": images.symbols, "ptx": ptx.symbols}.get(each.code_type)
        for name in [symbol.name for symbol in read(each.code) if symbol.is_exclusive] if read else ():
            first = owners.setdefault(name, each)
            if first is not each and not ((function := demangle(name)) and function.template_arguments):
                log = f"{name} is defined twice: in {first.name!r} and in {each.name!r}"
                raise link_backends.refusal(
                    "ERROR_INVALID_INPUT", log, "keep one, or make it static or inline"
                )


def _optimized_ptx(options: LinkerOptions, inputs: list[Input]) -> bytes:
    with suppress(CUDAError):
        return JitLink(options, inputs).finish("ptx")
    return b""
