"""ProgramOptions, and the NVRTC flags that they stand for."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from .._base import backrefs

Text = str | os.PathLike[str]
Macro = str | tuple[str, Any]


@dataclass
class ProgramOptions:
    """How to compile. `arch` defaults to the current device's; the rest are NVRTC's options, unset if None.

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

    def as_bytes(self, backend: str, target_type: str | None = None) -> list[bytes]:
        """The flags for `backend`, which must be "nvrtc"."""
        if str(backend).lower() != "nvrtc":
            raise ValueError(f"there is no backend {backend!r}; the only one is 'nvrtc'")
        return [os.fsencode(flag) for flag in flags(self, target_type)]

    def __repr__(self) -> str:
        given = ((field.name, getattr(self, field.name)) for field in fields(self))
        return (
            f"ProgramOptions({', '.join(f'{name}={value!r}' for name, value in given if value is not None)})"
        )


def _switch(flag: str, value: Any) -> Iterable[str]:
    return [flag] if value else []


def _boolean(flag: str, value: Any) -> Iterable[str]:
    return [f"{flag}={'true' if value else 'false'}"]


def _values(flag: str, value: Any) -> Iterable[str]:
    items = value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    return [
        f"{flag}={os.fsdecode(item) if isinstance(item, bytes | os.PathLike) else item}" for item in items
    ]


def _macros(flag: str, value: Any) -> Iterable[str]:
    is_pair = isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str)
    if isinstance(value, str) or (is_pair and not isinstance(value[1], tuple)):
        value = [value]
    for macro in value.items() if isinstance(value, Mapping) else value:
        if isinstance(macro, str):
            yield f"{flag}={macro}"
        else:
            name, body = macro
            yield f"{flag}={name}={int(body) if isinstance(body, bool) else '' if body is None else body}"


def _bundled_headers(flag: str, value: Any) -> Iterable[str]:
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return _values(flag, os.path.join(cache, "cupola", "nvrtc-headers")) if value else []


# A flag is its field's name with dashes, except for these.
_SPELLINGS = {
    "debug": "--device-debug",
    "lineinfo": "--generate-line-info",
    "device_code_optimize": "--dopt=on",
    "max_register_count": "--maxrregcount",
    "fma": "--fmad",
    "use_fast_math": "--use_fast_math",
    "link_time_optimization": "--dlink-time-opt",
    "ofast_compile": "--Ofast-compile",
}

# A `bool` field is a switch and any other takes values, except for these.
_STYLES: dict[str, Callable[[str, Any], Iterable[str]]] = {
    "define_macro": _macros,
    "use_bundled_headers": _bundled_headers,
    "relocatable_device_code": _boolean,
    "ftz": _boolean,
    "prec_sqrt": _boolean,
    "prec_div": _boolean,
    "fma": _boolean,
    "builtin_move_forward": _boolean,
    "builtin_initializer_list": _boolean,
    "brief_diagnostics": _boolean,
    "pch_verbose": _boolean,
    "pch_messages": _boolean,
    "instantiate_templates_in_pch": _boolean,
}


def flags(options: ProgramOptions, target_type: str | None) -> list[str]:
    made = [f"-arch={_architecture(options.arch, target_type)}"]
    for field in fields(ProgramOptions):
        value = getattr(options, field.name)
        if value is not None and field.name not in ("name", "arch"):
            style = _STYLES.get(field.name, _switch if field.type == bool | None else _values)
            made += style(_SPELLINGS.get(field.name, "--" + field.name.replace("_", "-")), value)
    if target_type == "ltoir" and not options.link_time_optimization:
        made.append(_SPELLINGS["link_time_optimization"])
    return made


def _architecture(given: object, target_type: str | None) -> str:
    text = backrefs.device().arch if given is None else str(given).strip().lower()
    match = re.fullmatch(r"(sm_?|compute_?|)(\d+)\.?(\d[af]?)", text)
    if match is None:
        raise ValueError(f"arch is {given!r}; it should look like 'sm_90' or 'compute_90'")
    is_virtual = match[1].startswith("compute") and target_type != "cubin"
    return f"{'compute' if is_virtual else 'sm'}_{match[2]}{match[3]}"
