"""The enums, aliases and protocols of core's signatures."""

from typing import Literal, Protocol, TypeAlias

from ..bindings.driver import CUdeviceptr
from ._base.enums import (
    AddressModeType,
    ArrayFormatType,
    CompilerBackendType,
    FilterModeType,
    GraphConditionalType,
    GraphMemoryType,
    ManagedMemoryLocationType,
    ObjectCodeFormatType,
    PCHStatusType,
    ReadModeType,
    SourceCodeType,
    VirtualMemoryAccessType,
    VirtualMemoryAllocationType,
    VirtualMemoryGranularityType,
    VirtualMemoryHandleType,
    VirtualMemoryLocationType,
    WorkqueueSharingScopeType,
)
from ._streams.partition import DeviceResourcesType

__all__ = [
    "AddressModeType",
    "ArrayFormatType",
    "CompilerBackendType",
    "DevicePointerType",
    "DeviceResourcesType",
    "FilterModeType",
    "GraphConditionalType",
    "GraphMemoryType",
    "IsStreamType",
    "ManagedMemoryLocationType",
    "ObjectCodeFormatType",
    "PCHStatusType",
    "ProcessStateType",
    "ReadModeType",
    "SourceCodeType",
    "VirtualMemoryAccessType",
    "VirtualMemoryAllocationType",
    "VirtualMemoryGranularityType",
    "VirtualMemoryHandleType",
    "VirtualMemoryLocationType",
    "WorkqueueSharingScopeType",
]

DevicePointerType: TypeAlias = CUdeviceptr | int | None
ProcessStateType: TypeAlias = Literal["running", "locked", "checkpointed", "failed"]


class IsStreamType(Protocol):
    """Anything that stands for a CUDA stream."""

    def __cuda_stream__(self) -> tuple[int, int]:
        """The protocol's version, which is 0, and the stream's handle."""
