"""The processes that use a device."""

from typing import Any

from ...bindings import nvml
from ._queries import Property, explained

# What NVML puts in a field that it has no value for.
_NO_SIZE, _NO_INSTANCE = 2**64 - 1, 2**32 - 1


def _known(field: str, absent: int, doc: str) -> Property[int]:
    def read(process: "ProcessInfo") -> int:
        if (value := int(getattr(process._found, field))) == absent:
            raise explained(nvml.Return.ERROR_NOT_SUPPORTED, f"process {process.pid} has no {field}")
        return value

    return Property(read, doc)


class ProcessInfo:
    """A process with a compute context. What the driver does not know of it raises NotSupportedError."""

    __slots__ = ("_found",)

    used_gpu_memory = _known("used_gpu_memory", _NO_SIZE, "Its device memory, in bytes.")
    gpu_instance_id = _known("gpu_instance_id", _NO_INSTANCE, "Under MIG, the GPU instance that it runs in.")
    compute_instance_id = _known("compute_instance_id", _NO_INSTANCE, "Under MIG, its compute instance.")

    def __init__(self, found: Any) -> None:
        self._found = found

    @property
    def pid(self) -> int:
        """The process id. In a container it may be the host's number."""
        return int(self._found.pid)

    def __repr__(self) -> str:
        return f"<ProcessInfo {self.pid}>"


def processes(found: Any) -> list[ProcessInfo]:
    return [ProcessInfo(each) for each in found]
