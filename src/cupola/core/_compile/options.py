"""ProgramOptions, and the flags of NVRTC and NVVM that they stand for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...bindings.checked import CUDAError
from . import flags
from .flags import bit, boolean, choice, macros, number, numbers, path, paths, switch, word, words

Text = str | os.PathLike[str]
Macro = str | tuple[str, Any]


@dataclass
class ProgramOptions:
    """How to compile. `arch` defaults to the current device's; the rest are NVRTC's options, unset if None.

    `extra_sources`, a list of (name, module), and `use_libdevice` are for NVVM IR.
    See https://docs.nvidia.com/cuda/nvrtc/#supported-compile-options.
    """

    name: str | None = "default_program"
    arch: str | None = None
    relocatable_device_code: bool | None = None
    extensible_whole_program: bool | None = None
    debug: bool | None = None
    lineinfo: bool | None = None
    device_code_optimize: bool | None = None
    ptxas_options: str | Sequence[str] | None = None
    max_register_count: int | None = None
    ftz: bool | None = None
    prec_sqrt: bool | None = None
    prec_div: bool | None = None
    fma: bool | None = None
    use_fast_math: bool | None = None
    extra_device_vectorization: bool | None = None
    link_time_optimization: bool | None = None
    gen_opt_lto: bool | None = None
    define_macro: Macro | Sequence[Macro] | Mapping[str, Any] | None = None
    undefine_macro: str | Sequence[str] | None = None
    include_path: Text | Sequence[Text] | None = None
    use_bundled_headers: bool | None = None
    pre_include: Text | Sequence[Text] | None = None
    no_source_include: bool | None = None
    std: str | None = None
    builtin_move_forward: bool | None = None
    builtin_initializer_list: bool | None = None
    disable_warnings: bool | None = None
    restrict: bool | None = None
    device_as_default_execution_space: bool | None = None
    device_int128: bool | None = None
    optimization_info: str | None = None
    no_display_error_number: bool | None = None
    diag_error: int | Sequence[int] | None = None
    diag_suppress: int | Sequence[int] | None = None
    diag_warn: int | Sequence[int] | None = None
    brief_diagnostics: bool | None = None
    time: Text | None = None
    split_compile: int | None = None
    fdevice_syntax_only: bool | None = None
    minimal: bool | None = None
    no_cache: bool | None = None
    fdevice_time_trace: Text | None = None
    device_float128: bool | None = None
    frandom_seed: str | None = None
    ofast_compile: str | None = None
    pch: bool | None = None
    create_pch: Text | None = None
    use_pch: Text | None = None
    pch_dir: Text | None = None
    pch_verbose: bool | None = None
    pch_messages: bool | None = None
    instantiate_templates_in_pch: bool | None = None
    extra_sources: Sequence[tuple[str, str | bytes | bytearray]] | None = None
    use_libdevice: bool | None = None
    numba_debug: bool | None = None

    def __post_init__(self) -> None:
        flags.keep_iterators(self)
        self.name = "default_program" if self.name is None else self.name
        extra_modules(self)

    def as_bytes(self, backend: str, target_type: str | None = None) -> list[bytes]:
        """The flags for "nvrtc" or "nvvm". Raises CUDAError for an option that NVVM lacks."""
        spell = {"nvrtc": nvrtc_flags, "nvvm": nvvm_flags}.get(str(backend).lower())
        if spell is None:
            raise ValueError(f"there is no backend {backend!r}; use 'nvrtc' or 'nvvm'")
        return [os.fsencode(flag) for flag in spell(self, target_type)]

    def __repr__(self) -> str:
        return flags.describe(self)


def cache_folder() -> str:
    home = os.environ.get("XDG_CACHE_HOME", "")
    return os.path.join(home if os.path.isabs(home) else os.path.expanduser("~/.cache"), "cupola")


def _bundled_headers(value: Any) -> list[str]:
    return [os.path.join(cache_folder(), "nvrtc-headers") for _ in switch(value)]


NVRTC: flags.Table = {
    "relocatable_device_code": ("--relocatable-device-code={}", boolean),
    "extensible_whole_program": ("--extensible-whole-program", switch),
    "debug": ("--device-debug", switch),
    "lineinfo": ("--generate-line-info", switch),
    "device_code_optimize": ("--dopt=on", switch),
    "ptxas_options": ("--ptxas-options={}", words),
    "max_register_count": ("--maxrregcount={}", number),
    "ftz": ("--ftz={}", boolean),
    "prec_sqrt": ("--prec-sqrt={}", boolean),
    "prec_div": ("--prec-div={}", boolean),
    "fma": ("--fmad={}", boolean),
    "use_fast_math": ("--use_fast_math", switch),
    "extra_device_vectorization": ("--extra-device-vectorization", switch),
    "link_time_optimization": ("--dlink-time-opt", switch),
    "gen_opt_lto": ("--gen-opt-lto", switch),
    "define_macro": ("--define-macro={}", macros),
    "undefine_macro": ("--undefine-macro={}", words),
    "include_path": ("--include-path={}", paths),
    "use_bundled_headers": ("--use-bundled-headers={}", _bundled_headers),
    "pre_include": ("--pre-include={}", paths),
    "no_source_include": ("--no-source-include", switch),
    "std": ("--std={}", word),
    "builtin_move_forward": ("--builtin-move-forward={}", boolean),
    "builtin_initializer_list": ("--builtin-initializer-list={}", boolean),
    "disable_warnings": ("--disable-warnings", switch),
    "restrict": ("--restrict", switch),
    "device_as_default_execution_space": ("--device-as-default-execution-space", switch),
    "device_int128": ("--device-int128", switch),
    "optimization_info": ("--optimization-info={}", word),
    "no_display_error_number": ("--no-display-error-number", switch),
    "diag_error": ("--diag-error={}", numbers),
    "diag_suppress": ("--diag-suppress={}", numbers),
    "diag_warn": ("--diag-warn={}", numbers),
    "brief_diagnostics": ("--brief-diagnostics={}", boolean),
    "time": ("--time={}", path),
    "split_compile": ("--split-compile={}", number),
    "fdevice_syntax_only": ("--fdevice-syntax-only", switch),
    "minimal": ("--minimal", switch),
    "no_cache": ("--no-cache", switch),
    "fdevice_time_trace": ("--fdevice-time-trace={}", path),
    "device_float128": ("--device-float128", switch),
    "frandom_seed": ("--frandom-seed={}", word),
    "ofast_compile": ("--Ofast-compile={}", word),
    "pch": ("--pch", switch),
    "create_pch": ("--create-pch={}", path),
    "use_pch": ("--use-pch={}", path),
    "pch_dir": ("--pch-dir={}", path),
    "pch_verbose": ("--pch-verbose={}", boolean),
    "pch_messages": ("--pch-messages={}", boolean),
    "instantiate_templates_in_pch": ("--instantiate-templates-in-pch={}", boolean),
    "numba_debug": ("--numba-debug", switch),
}

NVVM: flags.Table = {
    "debug": ("-g", switch),
    "numba_debug": ("-numba-debug", switch),
    "device_code_optimize": ("-opt={}", choice("0", "3")),
    "ftz": ("-ftz={}", bit),
    "prec_sqrt": ("-prec-sqrt={}", bit),
    "prec_div": ("-prec-div={}", bit),
    "fma": ("-fma={}", bit),
}


def nvrtc_flags(options: ProgramOptions, target: str | None) -> list[str]:
    arch = flags.architecture(options.arch, "sm" if target == "cubin" else None)
    made = [f"-arch={arch}", *flags.spell(options, NVRTC)]
    if target == "ltoir" and not options.link_time_optimization:
        made.append("--dlink-time-opt")
    return made


def nvvm_flags(options: ProgramOptions, target: str | None) -> list[str]:
    others = (name for name in NVRTC if name not in NVVM and name != "link_time_optimization")
    if lacking := [name for name in others if flags.read(options, name, NVRTC[name][1])]:
        raise CUDAError(f"NVVM has no option {' or '.join(lacking)}; leave it unset for NVVM IR")
    made = [f"-arch={flags.architecture(options.arch, 'compute')}", *flags.spell(options, NVVM)]
    return [*made, "-gen-lto"] if target == "ltoir" else made


def extra_modules(options: ProgramOptions) -> list[tuple[str, str | bytes | bytearray]]:
    given: Any = options.extra_sources or ()
    for pair in given if isinstance(given, list | tuple) else [given]:
        is_pair = isinstance(pair, list | tuple) and len(pair) == 2
        if not (is_pair and isinstance(pair[0], str) and isinstance(pair[1], str | bytes | bytearray)):
            raise TypeError("the option extra_sources takes a list of (name, module as str or bytes) pairs")
        if not pair[1]:
            raise ValueError(f"the module {pair[0]!r} in extra_sources is empty")
    return list(given)
