"""Kernels."""

from __future__ import annotations

import warnings
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ... import _engine
from ...bindings import driver as raw_driver
from ...bindings._library import library
from .._base import backrefs
from .._base.driver import driver, initialize
from .._base.ownership import Made
from .._compile.mangling import demangle
from .._interop.dlpack import element_bit
from .forms import Form, accepted_elements
from .signature import Parameter, Signature, make_signature

if TYPE_CHECKING:
    from collections.abc import Callable

    from .._compile.object_code import ObjectCode
    from .._device import Device
    from .config import LaunchConfig
    from .occupancy import KernelOccupancy

_SIGNED, _UNSIGNED, _FLOAT, _INTEGER_AS_FLOAT, _ARRAY, _SIZED = (
    1,
    2,
    4,
    8,
    16,
    32,
)  # TAKES_* in native/launch.c
_EVERY_ELEMENT = 2**64 - 1

_FLAG_ATTRIBUTES = (
    "cache_mode_ca",
    "cluster_size_must_be_set",
    "non_portable_cluster_size_allowed",
    "device_node_update_supported",
)


class ParamInfo(NamedTuple):
    """Where an argument lies among a kernel's parameters, in bytes."""

    offset: int
    size: int


class KernelAttributes:
    """Every CU_FUNC_ATTRIBUTE_* by its lower-case name, for the current device or as `attributes[device]`."""

    __slots__ = ("_device", "_kernel")

    def __init__(self, kernel: Kernel, device: int | None) -> None:
        self._kernel = kernel
        self._device = device

    def __getitem__(self, device: Device | int) -> KernelAttributes:
        return KernelAttributes(self._kernel, backrefs.device(device).device_id)

    def __getattr__(self, name: str) -> Any:
        key = driver.CUfunction_attribute.__members__.get(f"CU_FUNC_ATTRIBUTE_{name.upper()}")
        if key is None or name == "max" or not name.islower():
            raise AttributeError(f"a kernel has no attribute {name!r}", name=name, obj=self)
        if name == "device_node_update_supported" and driver.cuDriverGetVersion() < 13030:
            raise NotImplementedError(f"{name} needs a driver for CUDA 13.3 or later")
        value = driver.cuKernelGetAttribute(
            key, self._kernel._address, backrefs.device(self._device).device_id
        )
        return bool(value) if name in _FLAG_ATTRIBUTES else value

    def __dir__(self) -> list[str]:
        names = {
            name.removeprefix("CU_FUNC_ATTRIBUTE_").lower()
            for name in driver.CUfunction_attribute.__members__
        }
        return sorted(names - {"max"})


class Kernel(Made, _engine.Kernel):
    """A function that `launch` can run on any device. It keeps its ObjectCode alive."""

    __slots__ = ("__weakref__", "_code", "_signature")
    _made_by = "ObjectCode.get_kernel or Kernel.from_handle"
    _code: ObjectCode | None
    _signature: Signature

    @staticmethod
    def from_handle(handle: Any, mod: ObjectCode | None = None) -> Kernel:
        """Wrap a CUkernel that something else loaded. `mod`, if given, is kept alive."""
        if mod is not None and not hasattr(type(mod), "_library"):
            raise TypeError(f"mod must be an ObjectCode or None, not {type(mod).__name__}")
        initialize()
        is_its_code = mod is None or driver.cuKernelGetLibrary(handle) == mod._library.handle
        if not is_its_code:
            warnings.warn(f"the kernel is not from {mod!r}", UserWarning, stacklevel=2)
        symbol = driver.cuKernelGetName(handle).decode()
        kernel = adopt_kernel(driver.CUkernel(handle), symbol, mod if is_its_code else None)
        kernel._code = mod
        return kernel

    @property
    def signature(self) -> Signature:
        """The name and the parameters that launches are checked against."""
        return self._signature

    @property
    def handle(self) -> Any:
        """The CUkernel."""
        return driver.CUkernel(self._address)

    @property
    def num_arguments(self) -> int:
        """How many arguments a launch takes."""
        return len(self._signature.parameters)

    @property
    def arguments_info(self) -> list[ParamInfo]:
        """The offset and the size of each parameter, in bytes."""
        return [ParamInfo(parameter.offset, parameter.size) for parameter in self._signature.parameters]

    @property
    def attributes(self) -> KernelAttributes:
        """Such as `num_regs` and `max_threads_per_block`."""
        return KernelAttributes(self, None)

    @property
    def occupancy(self) -> KernelOccupancy:
        """How many blocks and clusters of this kernel fit on the current device at once."""
        made: KernelOccupancy = backrefs.module("_launch.occupancy").KernelOccupancy(self)
        return made

    def config_for(self, n: int, *, shmem_size: int | Callable[[int], int] = 0) -> LaunchConfig:
        """A launch along x with at least `n` threads, in blocks of the size that best fills the device.

        The kernel must ignore indices from `n` on; even for 0 there is one block. `shmem_size` is in bytes,
        or a function of the block size. Raises ValueError if no grid is large enough, or no block fits.
        """
        return self.occupancy._config_for(n, shmem_size)

    def __eq__(self, other: object) -> bool:
        return self._address == other._address if isinstance(other, Kernel) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._address)

    def __repr__(self) -> str:
        return f"<Kernel {self._signature}>"


def adopt_kernel(handle: Any, symbol: str, code: ObjectCode | None) -> Kernel:
    probed, ptx = code._known_types(symbol) if code else (None, None)
    function = demangle(symbol)
    cpp = probed if probed is not None else function.parameters if function else None
    signature = make_signature(function.name if function else symbol, _layout(handle, ptx), cpp, ptx)
    kernel = Kernel._adopt(int(handle), tuple(map(_fast_path, signature.parameters)))
    kernel._code, kernel._signature = code, signature
    return kernel


def _layout(handle: Any, ptx: tuple[str, ...] | None) -> list[tuple[int, int]]:
    """Without PTX, the only way to count parameters is to ask for one too many."""
    layout: list[tuple[int, int]] = []
    while ptx is None or len(layout) < len(ptx):
        status, offset, size = raw_driver.cuKernelGetParamInfo(handle, len(layout))
        if status == driver.CUresult.CUDA_ERROR_INVALID_VALUE and ptx is None:
            break
        if status:
            raise library("driver").failure("cuKernelGetParamInfo", status)
        layout.append((offset, size))
    return layout


@cache
def _element_mask(form: Form) -> int:
    return sum(map(element_bit, accepted_elements(form)))


def _fast_path(parameter: Parameter) -> tuple[int, int, int, int]:
    """What the engine may accept by itself: (takes, size, misalignment, elements)."""
    form, size = parameter._form, parameter.size
    takes, elements = 0, _EVERY_ELEMENT
    if form.kind in ("pointer", "address"):
        takes = _UNSIGNED | _ARRAY
        if form.element:
            elements = _element_mask(form)
    elif form.kind == "number" and form.element in ("float32", "float64"):
        takes = _FLOAT | _INTEGER_AS_FLOAT
    elif form.kind == "number" and "int" in form.element and size <= 8:
        takes = _UNSIGNED if form.element.startswith("u") else _SIGNED
    elif form.kind in ("integer", "word", "sized") and size in (1, 2, 4, 8):
        takes = _SIGNED | _UNSIGNED | (_ARRAY if size == 8 and form.kind != "integer" else 0)
        if form.kind == "sized":
            takes |= _SIZED | (_FLOAT if size >= 4 else 0)
    return takes, size, form.alignment - 1 if form.kind == "pointer" else 0, elements
