"""Modules and libraries, with their kernels and variables. Only PTX can be loaded."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import _ptx
from . import state
from .devices import ATTRIBUTES
from .dispatch import enum, implements
from .state import Context, Device, Object, Refusal, current, lookup, require

_BINARY_MAGIC = (b"\x7fELF", b"\x50\xed\x55\xba", b"\xb1\x43\x62\x46")  # cubin, fatbin, wrapped fatbin
_TARGET = 10 * ATTRIBUTES["COMPUTE_CAPABILITY_MAJOR"]


@contextmanager
def translating_ptx_errors() -> Iterator[None]:
    try:
        yield
    except _ptx.UnsupportedError as error:
        raise Refusal("NOT_SUPPORTED", str(error)) from None
    except _ptx.PTXError as error:
        raise Refusal("INVALID_PTX", str(error)) from None
    except MemoryError as error:
        raise Refusal("OUT_OF_MEMORY", str(error)) from None


class Code(Object):
    """A module, or with no context a library. Each device that uses it gets its own variables."""

    def __init__(self, image: bytes, context: Context | None) -> None:
        require(not image.startswith(_BINARY_MAGIC), "the CPU device runs only PTX", "NO_BINARY_FOR_GPU")
        require(b".version" in image, "this is neither PTX nor a cubin", "INVALID_IMAGE")
        self._text = image.decode(errors="replace")
        self._loaded: dict[Device, _ptx.Module] = {}
        self.first = self.on(state.thread.stack[-1].device if state.thread.stack else state.devices[0])
        super().__init__(context)
        self.kernels = {name: Kernel(self, name) for name in self.first.kernels}
        if self.first.target > _TARGET:
            self.destroy()
            raise Refusal(
                "INVALID_PTX", f"the PTX is for sm_{self.first.target}, and the CPU device is sm_{_TARGET}"
            )

    def on(self, device: Device) -> _ptx.Module:
        if device not in self._loaded:
            with translating_ptx_errors():
                self._loaded.setdefault(device, _ptx.load(self._text, device.memory))
        return self._loaded[device]

    def destroy(self) -> None:
        super().destroy()
        for kernel in self.kernels.values():
            kernel.destroy()
        for module in self._loaded.values():
            module.unload()


class Kernel(Object):
    """One handle serves as both the CUkernel and the CUfunction."""

    def __init__(self, code: Code, name: str) -> None:
        super().__init__()
        self.code, self.name = code, name
        self.entry = code.first.kernels[name]
        self.settings: dict[str, int] = {}

    def attributes(self) -> dict[str, int]:
        with translating_ptx_errors():
            shared, local = self.entry.shared_bytes, self.entry.local_bytes
        return {
            "MAX_THREADS_PER_BLOCK": self.entry.max_threads or ATTRIBUTES["MAX_THREADS_PER_BLOCK"],
            "SHARED_SIZE_BYTES": shared,
            "CONST_SIZE_BYTES": self.code.first.const_bytes,
            "LOCAL_SIZE_BYTES": local,
            "PTX_VERSION": self.code.first.target,
            "BINARY_VERSION": _TARGET,
            "MAX_DYNAMIC_SHARED_SIZE_BYTES": ATTRIBUTES["MAX_SHARED_MEMORY_PER_BLOCK"] - shared,
            "PREFERRED_SHARED_MEMORY_CARVEOUT": -1,
            **self.settings,
        }


def _image_at(address: int) -> bytes:
    require(address, "the image is null")
    return ctypes.string_at(address)


def image_in(path: bytes) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read().partition(b"\0")[0]
    except OSError as error:
        raise Refusal("FILE_NOT_FOUND", f"{os.fsdecode(path)}: {error.strerror}") from None


def _load(image: bytes, context: Context | None, keys: list[Any], values: int) -> int:
    """Of the JIT options, only the error log means anything here."""
    try:
        return Code(image, context).handle
    except Refusal as refusal:
        given = {key.name: ctypes.c_size_t.from_address(values + 8 * i) for i, key in enumerate(keys)}
        log, size = given.get("CU_JIT_ERROR_LOG_BUFFER"), given.get("CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES")
        if log and size:
            text = refusal.detail.encode()[: size.value - 1] + b"\0"
            ctypes.memmove(log.value, text, len(text))
            size.value = len(text)
        raise


@implements("cuModuleLoadData", "cuModuleLoadDataEx", "cuModuleLoadFatBinary")
def load_module(image: int, count: int = 0, keys: list[Any] | None = None, values: int = 0) -> int:
    return _load(_image_at(image), current(), keys or [], values)


@implements()
def cuModuleLoad(path: bytes) -> int:
    return _load(image_in(path), current(), [], 0)


@implements()
def cuLibraryLoadData(image: int, keys: list[Any], values: int, *rest: Any) -> int:
    return _load(_image_at(image), None, keys, values)


@implements()
def cuLibraryLoadFromFile(path: bytes, keys: list[Any], values: int, *rest: Any) -> int:
    return _load(image_in(path), None, keys, values)


@implements("cuModuleUnload", "cuLibraryUnload")
def unload(code: int) -> None:
    lookup(code, Code).destroy()


@implements("cuModuleGetFunction", "cuLibraryGetKernel")
def get_kernel(code: int, name: bytes) -> int:
    kernels, symbol = lookup(code, Code).kernels, name.decode(errors="replace")
    require(symbol in kernels, f"there is no kernel {symbol!r}", "NOT_FOUND")
    return kernels[symbol].handle


@implements("cuModuleGetFunctionCount", "cuLibraryGetKernelCount")
def count_kernels(code: int) -> int:
    return len(lookup(code, Code).kernels)


@implements("cuModuleEnumerateFunctions", "cuLibraryEnumerateKernels")
def list_kernels(count: int, code: int) -> list[int]:
    return [kernel.handle for kernel in lookup(code, Code).kernels.values()]


@implements("cuModuleGetGlobal", "cuLibraryGetGlobal", "cuLibraryGetManaged")
def get_global(code: int, name: bytes) -> tuple[int, int]:
    variables, symbol = lookup(code, Code).on(current().device).variables, name.decode(errors="replace")
    require(symbol in variables, f"there is no variable {symbol!r}", "NOT_FOUND")
    return variables[symbol].address, variables[symbol].size


@implements()
def cuLibraryGetModule(code: int) -> int:
    current()
    return lookup(code, Code).handle


@implements()
def cuKernelGetFunction(kernel: int) -> int:
    current()
    return lookup(kernel, Kernel).handle


@implements("cuFuncGetModule", "cuKernelGetLibrary")
def get_code(kernel: int) -> int:
    return lookup(kernel, Kernel).code.handle


@implements("cuFuncGetName", "cuKernelGetName")
def get_name(kernel: int) -> bytes:
    return lookup(kernel, Kernel).name.encode()


@implements("cuFuncGetParamCount", "cuKernelGetParamCount")
def count_parameters(kernel: int) -> int:
    return len(lookup(kernel, Kernel).entry.params)


@implements("cuFuncGetParamInfo", "cuKernelGetParamInfo")
def get_parameter(kernel: int, index: int) -> tuple[int, int]:
    require(index < count_parameters(kernel), f"the kernel has no parameter {index}")
    return lookup(kernel, Kernel).entry.params[index]


def _attribute_name(key: int) -> str:
    name = str(enum("CUfunction_attribute")(key).name.removeprefix("CU_FUNC_ATTRIBUTE_"))
    require(key in enum("CUfunction_attribute") and name != "MAX", f"there is no kernel attribute {key}")
    return name


@implements("cuFuncGetAttribute", "cuKernelGetAttribute")
def get_attribute(key: int, kernel: int, ordinal: int = 0) -> int:
    state.device(ordinal)
    return lookup(kernel, Kernel).attributes().get(_attribute_name(key), 0)


@implements()
def cuFuncSetAttribute(handle: int, key: int, value: int) -> None:
    kernel, name = lookup(handle, Kernel), _attribute_name(key)
    most = {
        "MAX_DYNAMIC_SHARED_SIZE_BYTES": ATTRIBUTES["MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"]
        - kernel.entry.shared_bytes,
        "PREFERRED_SHARED_MEMORY_CARVEOUT": 100,
    }
    require(name in most and -1 <= value <= most[name], f"{name} cannot be set to {value}")
    kernel.settings[name] = value


@implements()
def cuKernelSetAttribute(key: int, value: int, kernel: int, ordinal: int) -> None:
    state.device(ordinal)
    cuFuncSetAttribute(kernel, key, value)


@implements("cuFuncSetCacheConfig", "cuKernelSetCacheConfig")
def set_cache_preference(kernel: int, *preference: int) -> None:
    lookup(kernel, Kernel)


@implements()
def cuOccupancyAvailableDynamicSMemPerBlock(kernel: int, blocks: int, threads: int) -> int:
    """Like an H100's driver, this leaves in the memory that is reserved for each block."""
    attributes = lookup(kernel, Kernel).attributes()
    require(
        0 < blocks <= ATTRIBUTES["MAX_BLOCKS_PER_MULTIPROCESSOR"]
        and 0 < threads * blocks <= ATTRIBUTES["MAX_THREADS_PER_MULTIPROCESSOR"],
        f"a multiprocessor cannot hold {blocks} blocks of {threads} threads",
    )
    share = ATTRIBUTES["MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"] // blocks // 128 * 128
    return max(0, min(share - attributes["SHARED_SIZE_BYTES"], attributes["MAX_DYNAMIC_SHARED_SIZE_BYTES"]))
