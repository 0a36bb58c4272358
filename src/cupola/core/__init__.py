"""Devices, streams, memory, compiling and launching, as objects that own what they make."""

from ..bindings.checked import CUDAError, CUDAOutOfMemoryError, NVRTCError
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

__all__ = [
    "LEGACY_DEFAULT_STREAM",
    "PER_THREAD_DEFAULT_STREAM",
    "Buffer",
    "CUDAError",
    "CUDAOutOfMemoryError",
    "CUDAWarning",
    "Context",
    "Device",
    "DeviceMemoryResource",
    "DeviceMemoryResourceOptions",
    "Event",
    "EventOptions",
    "Kernel",
    "LaunchConfig",
    "LegacyPinnedMemoryResource",
    "MemoryResource",
    "NVRTCError",
    "ObjectCode",
    "PinnedMemoryResource",
    "PinnedMemoryResourceOptions",
    "Program",
    "ProgramOptions",
    "Stream",
    "StreamOptions",
    "launch",
]
