"""Memory that a graph allocates and frees as it runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from ... import _engine
from ...bindings.checked import CUDAError
from .._base import backrefs
from .._base.checks import unsigned
from .._base.driver import driver
from .._base.ownership import Made, using
from .._memory.buffer import Buffer
from .._memory.capture import beside_captures
from .._memory.resource import MemoryResource
from .._streams.stream import as_stream, is_capturing
from ._capture import Capture
from ._contents import Root

if TYPE_CHECKING:
    from .._device import Device


def _attribute(name: str, doc: str) -> Any:
    def key() -> Any:
        return driver.CUgraphMem_attribute[f"CU_GRAPH_MEM_ATTR_{name.upper()}"]

    def read(self: GraphMemoryResourceAttributes) -> int:
        with beside_captures():
            return int(driver.cuDeviceGetGraphMemAttribute(self._device, key()))

    def reset(self: GraphMemoryResourceAttributes, value: int) -> None:
        if value != 0:
            raise AttributeError(f"{name} can only be set to 0, not {value!r}")
        with beside_captures():
            driver.cuDeviceSetGraphMemAttribute(self._device, key(), 0)

    return property(read, reset if name.endswith("high") else None, doc=doc)


class GraphMemoryResourceAttributes(Made):
    """The bytes of one device that all graphs have. Setting a high-water mark to 0 resets it."""

    __slots__ = ("_device",)
    _made_by = "GraphMemoryResource.attributes"
    _device: int

    reserved_mem_current = _attribute("reserved_mem_current", "What is set aside for graphs now.")
    reserved_mem_high = _attribute("reserved_mem_high", "The most that has been set aside.")
    used_mem_current = _attribute("used_mem_current", "What graphs are using now.")
    used_mem_high = _attribute("used_mem_high", "The most that graphs have used.")

    def __repr__(self) -> str:
        names = (f"{what}_mem_{when}" for what in ("reserved", "used") for when in ("current", "high"))
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)}' for name in names)})"


class _GraphBuffer(Buffer):
    """Its owner is the graph that allocates it, since the driver reuses the addresses of a destroyed one."""

    __slots__ = ("_was_closed",)

    @property
    def owner(self) -> None:
        return None

    def close(self, stream: Any = None) -> None:
        self._was_closed = True
        super().close(stream)

    def _deallocate(self) -> None:
        root, stream = self._owner, self._stream()
        if isinstance(root, Root) and root.is_lost:
            return
        capture = Capture.of(stream)
        if capture and capture.contents.root is not root and not hasattr(self, "_was_closed"):
            # Nobody asked for this free to become a part of that other graph.
            capture.leftovers.append(
                self._adopt(self._address, self._size, self._memory_resource, root, stream)
            )
            return
        try:
            super()._deallocate()
        except CUDAError as error:
            # It was never allocated, because its graph has not run; or the capture is spoiled anyway.
            harmless = [
                "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
                *["CUDA_ERROR_INVALID_VALUE"] * (not capture),
            ]
            if error.status not in map(driver.CUresult.__getitem__, harmless):
                raise


class GraphMemoryResource(MemoryResource, _engine.GraphMemory):
    """Allocates during a capture: each launch of the graph then allocates anew, at the same address.

    Closing a buffer during the capture makes each launch free it too. There is one resource for each device.
    """

    _instances: ClassVar[dict[tuple[type, int], Any]] = {}
    _device_id: int

    def __new__(cls, device_id: Device | int) -> GraphMemoryResource:
        made = object.__new__(cls)
        made._device_id = backrefs.device(device_id).device_id
        return cls._instances.setdefault((cls, made._device_id), made)  # type: ignore[no-any-return]

    def __init__(self, device_id: Device | int) -> None:
        pass

    def allocate(self, size: int, *, stream: Any) -> Buffer:
        """A Buffer of `size` bytes. Raises RuntimeError unless `stream` is being captured."""
        size, stream = unsigned(size, "size"), as_stream(stream)
        with using(stream):
            if not is_capturing(stream):
                raise RuntimeError("a GraphMemoryResource allocates only on a builder that is building")
            if (device := int(driver.cuCtxGetDevice())) != self._device_id:
                raise ValueError(
                    f"the resource is for device {self._device_id}, but the stream is on {device}"
                )
            address = int(driver.cuMemAllocAsync(size, stream._address)) if size else 0
        capture = Capture.of(stream)
        buffer = _GraphBuffer._adopt(address, size, self, capture and capture.contents.root, stream)
        buffer._device = self._device_id  # the driver knows the address only once the graph has run
        if capture:
            capture.allocations[id(buffer)] = buffer
        return buffer

    def deallocate(self, ptr: Any, size: int, *, stream: Any) -> None:
        """Free the memory after the work now on `stream`; as a part of its graph, if it is being captured."""
        stream = as_stream(stream)
        capture = Capture.of(stream)
        while capture and stream._address in capture.joined_to:  # more work on a fork would need another join
            stream = capture.joined_to[stream._address]
        if int(ptr):
            with using(stream), beside_captures():
                driver.cuMemFreeAsync(ptr, stream._address)

    def close(self) -> None:
        """Does nothing: the driver owns the memory."""

    def trim(self) -> None:
        """Give back the memory that no graph is using now."""
        with beside_captures():
            driver.cuDeviceGraphMemTrim(self._device_id)

    @property
    def attributes(self) -> GraphMemoryResourceAttributes:
        """How much memory graphs have on the device."""
        made = object.__new__(GraphMemoryResourceAttributes)
        made._device = self._device_id
        return made

    @property
    def device_id(self) -> int:
        """The device that holds the memory."""
        return self._device_id

    @property
    def is_device_accessible(self) -> bool:
        """True."""
        return True

    @property
    def is_host_accessible(self) -> bool:
        """False."""
        return False
