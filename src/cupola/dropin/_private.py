"""Upstream's private and removed modules, as far as real clients use them. docs/dropin.md says who does."""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Contents = dict[str, object]


def _ours(module: str) -> Any:
    return import_module(f"cupola.{module}")


def _take(module: str, *names: str) -> Contents:
    return {name: getattr(_ours(module), name) for name in names}


class NotSupportedError(RuntimeError):
    """Clients catch this. Cupola raises MissingFunctionError instead, which is a RuntimeError too."""


def _errors() -> Contents:
    missing = _ours("bindings.checked").MissingFunctionError
    return {"FunctionNotFoundError": missing, "NotSupportedError": NotSupportedError}


def _enums() -> Contents:
    enums = _ours("bindings._enums")
    return {"FastEnum": enums.Enum, "FastEnumMetaclass": enums.EnumType}


def _function_pointers(library: str) -> Contents:
    def _inspect_function_pointer(name: str) -> int:
        """The address of a function such as "__nvvmVersion", or 0 if the library lacks it."""
        try:
            return int(_ours("bindings._library").library(library).address(name.removeprefix("__")))
        except _ours("bindings.checked").MissingFunctionError:
            return 0

    return {"_inspect_function_pointer": _inspect_function_pointer, **_errors()}


def handle_return(result: tuple[Any, ...], handle: object = None) -> Any:
    """The outputs in a `(status, *outputs)`. Raises for a failure, with the log of an NVRTC `handle`."""
    status, *outputs = result
    owner = {"CUresult": "driver", "cudaError_t": "runtime", "nvrtcResult": "nvrtc"}.get(
        type(status).__name__
    )
    if not owner:
        raise RuntimeError(f"expected a status of the driver, the runtime or NVRTC, got {status!r}")
    if status:
        function = "nvrtcCompileProgram" if owner == "nvrtc" and handle is not None else "a call"
        raise _ours("bindings._library").library(owner).failure(function, status, handle)
    return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None


def _cuda_utils() -> Contents:
    return {
        **_take("core", "CUDAError", "CUDAOutOfMemoryError", "CUDAWarning", "NVRTCError"),
        **{name: _ours(f"bindings.{name}") for name in ("driver", "nvrtc", "runtime")},
        "handle_return": handle_return,
    }


def _object_code() -> Contents:
    """Upstream's pickles, as in a cache that Numba filled earlier, call `ObjectCode._reduce_helper`."""
    cls = _ours("core").ObjectCode

    def _reduce_helper(code: Any, code_type: str, name: str, symbol_mapping: Any) -> Any:
        return getattr(cls, f"from_{code_type}")(code, name=name, symbol_mapping=symbol_mapping)

    cls._reduce_helper = staticmethod(_reduce_helper)
    return _take("core", "Kernel", "ObjectCode")


def _experimental() -> Contents:
    """The names of `cuda.core`, with those of its graphs, which were at the top in those days."""
    core = _ours("core")

    def find(name: str) -> object:
        for home in () if name.startswith("_") else ("core", "core.graph"):
            if hasattr(_ours(home), name):
                return getattr(_ours(home), name)
        raise AttributeError(f"module 'cuda.core.experimental' has no attribute {name!r}")

    return {
        "__getattr__": find,
        "__dir__": lambda: dir(core),
        "__all__": core.__all__,
        "__version__": core.__version__,
    }


# By their names under `cuda`.
MODULES: dict[str, Callable[[], Contents]] = {
    "bindings._internal": dict,
    "bindings._internal._fast_enum": _enums,
    "bindings._internal.nvjitlink": lambda: _function_pointers("nvjitlink"),
    "bindings._internal.nvvm": lambda: _function_pointers("nvvm"),
    "bindings._internal.utils": _errors,
    "core._dlpack": dict,  # clients only import it
    "core._memoryview": lambda: _take("core.utils", "StridedMemoryView", "args_viewable_as_strided_memory"),
    "core._module": _object_code,
    "core._utils": dict,
    "core._utils.cuda_utils": _cuda_utils,
    "core.experimental": _experimental,
}
