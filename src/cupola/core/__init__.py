"""Devices, streams, memory, compiling and launching, as objects that own what they make."""

import typing as _typing

from ..bindings.checked import CUDAError, CUDAOutOfMemoryError, NVRTCError
from ._base.backrefs import on_first_use as _on_first_use
from ._base.errors import CUDAWarning
from ._compile.object_code import ObjectCode
from ._compile.options import ProgramOptions
from ._compile.program import Program
from ._device import Device
from ._launch.config import LaunchConfig
from ._launch.kernel import Kernel
from ._launch.launch import launch
from ._memory.buffer import Buffer
from ._memory.pinned import LegacyPinnedMemoryResource, PinnedMemoryResource, PinnedMemoryResourceOptions
from ._memory.pool import DeviceMemoryResource, DeviceMemoryResourceOptions
from ._memory.resource import MemoryResource
from ._streams.context import Context
from ._streams.event import Event, EventOptions
from ._streams.stream import LEGACY_DEFAULT_STREAM, PER_THREAD_DEFAULT_STREAM, Stream, StreamOptions

if _typing.TYPE_CHECKING:
    from ._compile.linker import Linker
    from ._compile.linker_options import LinkerOptions
    from ._launch.host import HOST_COPY_FN, host_launch, pack_host_copy_args
    from ._memory.host import Host
    from ._memory.managed import ManagedBuffer, ManagedMemoryResource, ManagedMemoryResourceOptions
    from ._memory.virtual import VirtualMemoryBuffer, VirtualMemoryResource, VirtualMemoryResourceOptions
    from ._streams.partition import (
        ContextOptions,
        DeviceResources,
        SMResource,
        SMResourceOptions,
        WorkqueueResource,
        WorkqueueResourceOptions,
    )
    from ._tensor_map import TensorMapDescriptor, TensorMapDescriptorOptions
    from .graph._memory import GraphMemoryResource
    from .texture._graphics import GraphicsResource

__version__ = "1.3.1"  # of the API that this follows, which programs branch on; ours is cupola.__version__

__all__ = [
    "HOST_COPY_FN",
    "LEGACY_DEFAULT_STREAM",
    "PER_THREAD_DEFAULT_STREAM",
    "Buffer",
    "CUDAError",
    "CUDAOutOfMemoryError",
    "CUDAWarning",
    "Context",
    "ContextOptions",
    "Device",
    "DeviceMemoryResource",
    "DeviceMemoryResourceOptions",
    "DeviceResources",
    "Event",
    "EventOptions",
    "GraphMemoryResource",
    "GraphicsResource",
    "Host",
    "Kernel",
    "LaunchConfig",
    "LegacyPinnedMemoryResource",
    "Linker",
    "LinkerOptions",
    "ManagedBuffer",
    "ManagedMemoryResource",
    "ManagedMemoryResourceOptions",
    "MemoryResource",
    "NVRTCError",
    "ObjectCode",
    "PinnedMemoryResource",
    "PinnedMemoryResourceOptions",
    "Program",
    "ProgramOptions",
    "SMResource",
    "SMResourceOptions",
    "Stream",
    "StreamOptions",
    "TensorMapDescriptor",
    "TensorMapDescriptorOptions",
    "VirtualMemoryBuffer",
    "VirtualMemoryResource",
    "VirtualMemoryResourceOptions",
    "WorkqueueResource",
    "WorkqueueResourceOptions",
    "host_launch",
    "launch",
    "pack_host_copy_args",
]

# What the main job does not need is imported on first use.
_on_first_use(
    __name__,
    {
        "_compile.linker": "Linker",
        "_compile.linker_options": "LinkerOptions",
        "_launch.host": "HOST_COPY_FN host_launch pack_host_copy_args",
        "_memory.host": "Host",
        "_memory.managed": "ManagedBuffer ManagedMemoryResource ManagedMemoryResourceOptions",
        "_memory.virtual": "VirtualMemoryBuffer VirtualMemoryResource VirtualMemoryResourceOptions",
        "_streams.partition": (
            "ContextOptions DeviceResources SMResource SMResourceOptions "
            "WorkqueueResource WorkqueueResourceOptions"
        ),
        "_tensor_map": "TensorMapDescriptor TensorMapDescriptorOptions",
        "graph._memory": "GraphMemoryResource",
        "texture._graphics": "GraphicsResource",
    },
    packages=("checkpoint", "graph", "system", "texture", "typing", "utils"),
)
