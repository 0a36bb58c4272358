"""A device's attributes, by their lower-case names."""

from typing import Any

from ._base.driver import driver

_PREFIX = "CU_DEVICE_ATTRIBUTE_"

# The attributes that answer yes or no.
_FLAG_PREFIXES = ("can_", "concurrent_")
_FLAG_SUFFIXES = ("_supported", "_enabled", "_launch")
_OTHER_FLAGS = {
    "direct_managed_mem_access_from_host",
    "gpu_overlap",
    "integrated",
    "kernel_exec_timeout",
    "managed_memory",
    "multi_gpu_board",
    "pageable_memory_access",
    "pageable_memory_access_uses_host_page_tables",
    "tcc_driver",
    "unified_addressing",
    "unified_function_pointers",
}


class DeviceProperties:
    """Every CU_DEVICE_ATTRIBUTE_* as an attribute, such as `multiprocessor_count`. `dir()` lists them."""

    __slots__ = ("_device",)

    def __init__(self, device: int) -> None:
        self._device = device

    def __getattr__(self, name: str) -> Any:
        key = driver.CUdevice_attribute.__members__.get(_PREFIX + name.upper())
        if key is None or name == "max" or not name.islower():
            raise AttributeError(f"a device has no property {name!r}", name=name, obj=self)
        value = driver.cuDeviceGetAttribute(key, self._device)
        is_flag = name in _OTHER_FLAGS or name.startswith(_FLAG_PREFIXES) or name.endswith(_FLAG_SUFFIXES)
        return bool(value) if is_flag else value

    def __dir__(self) -> list[str]:
        names = {member.removeprefix(_PREFIX).lower() for member in driver.CUdevice_attribute.__members__}
        return sorted(names - {"max"})
