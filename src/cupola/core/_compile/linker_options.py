"""LinkerOptions, and the flags of nvJitLink that they stand for."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from . import flags
from .flags import bit, number, switch, words


@dataclass
class LinkerOptions:
    """How to link. `arch` defaults to the current device's; the rest are nvJitLink's options, unset if None.

    `link_time_optimization` follows from the inputs, and `ptx` from the target. `numba_debug` has no effect.
    See https://docs.nvidia.com/cuda/nvjitlink/#supported-link-options.
    """

    name: str | None = "<default linker>"
    arch: str | None = None
    max_register_count: int | None = None
    time: bool | None = None
    verbose: bool | None = None
    link_time_optimization: bool | None = None
    ptx: bool | None = None
    optimization_level: int | None = None
    debug: bool | None = None
    lineinfo: bool | None = None
    ftz: bool | None = None
    prec_div: bool | None = None
    prec_sqrt: bool | None = None
    fma: bool | None = None
    kernels_used: str | Sequence[str] | None = None
    variables_used: str | Sequence[str] | None = None
    optimize_unused_variables: bool | None = None
    ptxas_options: str | Sequence[str] | None = None
    split_compile: int | None = None
    split_compile_extended: int | None = None
    no_cache: bool | None = None
    numba_debug: bool | None = None
    incremental: bool | None = None

    def __post_init__(self) -> None:
        flags.keep_iterators(self)
        if self.numba_debug is not None:
            message = "LinkerOptions.numba_debug has no effect; set it in ProgramOptions"
            warnings.warn(message, DeprecationWarning, stacklevel=3)

    def as_bytes(self, backend: str = "nvjitlink") -> list[bytes]:
        """The flags for `backend`, which must be "nvjitlink"."""
        if str(backend).lower() != "nvjitlink":
            raise ValueError(f"the backend {backend!r} takes no flags; only 'nvjitlink' does")
        return [os.fsencode(flag) for flag in nvjitlink_flags(self)]

    def __repr__(self) -> str:
        return flags.describe(self)


NVJITLINK: flags.Table = {
    "max_register_count": ("-maxrregcount={}", number),
    "time": ("-time", switch),
    "verbose": ("-verbose", switch),
    "link_time_optimization": ("-lto", switch),
    "ptx": ("-ptx", switch),
    "optimization_level": ("-O{}", number),
    "debug": ("-g", switch),
    "lineinfo": ("-lineinfo", switch),
    "ftz": ("-ftz={}", bit),
    "prec_div": ("-prec-div={}", bit),
    "prec_sqrt": ("-prec-sqrt={}", bit),
    "fma": ("-fma={}", bit),
    "kernels_used": ("-kernels-used={}", words),
    "variables_used": ("-variables-used={}", words),
    "optimize_unused_variables": ("-optimize-unused-variables", switch),
    "ptxas_options": ("-Xptxas={}", words),
    "split_compile": ("-split-compile={}", number),
    "split_compile_extended": ("-split-compile-extended={}", number),
    "incremental": ("-r", switch),
    "no_cache": ("-no-cache", switch),
}


def nvjitlink_flags(options: LinkerOptions) -> list[str]:
    made = [f"-arch={flags.architecture(options.arch)}", *flags.spell(options, NVJITLINK)]
    if options.incremental and options.link_time_optimization and not options.no_cache:
        made.append("-no-cache")  # before 13.6, nvJitLink's own cache is at fault in such a link
    return made
