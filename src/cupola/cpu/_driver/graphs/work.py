"""What a node does. Work never changes once made, so clones and executable graphs share it."""

import ctypes
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from ....bindings import driver
from .. import memory
from ..dispatch import IMPLEMENTATIONS
from ..launches import Launch, read_launch
from ..state import Context, current, lookup, require, thread
from ..streams import Event


class Work:
    """An empty node's. `kind` is the end of a CU_GRAPH_NODE_TYPE_ name."""

    kind: ClassVar[str] = "EMPTY"

    def run(self, stream: int) -> None:
        pass

    def parameters(self) -> Any:
        """What the kind's GetParams function gives."""

    def describe(self) -> str:
        return self.kind


def context_or_current(handle: Any) -> Context:
    return lookup(int(handle), Context, "INVALID_CONTEXT") if int(handle) else current()


class KernelWork(Work):
    kind = "KERNEL"

    def __init__(self, launch: Launch) -> None:
        launch.check()
        self.launch = launch
        self._values = ctypes.create_string_buffer(launch.parameters)
        places = [ctypes.addressof(self._values) + offset for offset, _ in launch.kernel.entry.params]
        self._pointers = (ctypes.c_size_t * len(places))(*places)

    @classmethod
    def read(cls, given: Any) -> "KernelWork":
        grid = given.gridDimX, given.gridDimY, given.gridDimZ
        block = given.blockDimX, given.blockDimY, given.blockDimZ
        context, kernel = context_or_current(given.ctx), int(given.func) or int(given.kern)
        pointers, extra = int(given.kernelParams), int(given.extra)
        return cls(read_launch(context, kernel, grid, block, given.sharedMemBytes, pointers, extra, {}))

    def having(self, attributes: dict[str, bytes]) -> "KernelWork":
        return KernelWork(replace(self.launch, attributes=attributes))

    def run(self, stream: int) -> None:
        self.launch.run()

    def parameters(self) -> Any:
        launch, made = self.launch, driver.CUDA_KERNEL_NODE_PARAMS()
        made.func = made.kern = launch.kernel.handle
        made.gridDimX, made.gridDimY, made.gridDimZ = launch.grid
        made.blockDimX, made.blockDimY, made.blockDimZ = launch.block
        made.sharedMemBytes, made.ctx = launch.shared, launch.context.handle
        made.kernelParams = ctypes.addressof(self._pointers) if self._pointers else 0
        return made

    def describe(self) -> str:
        return self.launch.kernel.name


@dataclass(frozen=True)
class _MemoryWork(Work):
    given: Any
    context: Context

    def parameters(self) -> Any:
        return self.given

    def _call(self, name: str, *arguments: Any) -> None:
        thread.stack.append(self.context)
        try:
            IMPLEMENTATIONS[name](*arguments)
        finally:
            thread.stack.pop()


class CopyWork(_MemoryWork):
    kind = "MEMCPY"

    @classmethod
    def read(cls, given: Any, context: Any = 0) -> "CopyWork":
        require(given.WidthInBytes and given.Height and given.Depth, "the copy is empty")
        return cls(given, context_or_current(context))

    def run(self, stream: int) -> None:
        self._call("cuMemcpy3D", self.given)


class FillWork(_MemoryWork):
    kind = "MEMSET"

    @classmethod
    def read(cls, given: Any, context: Any = 0) -> "FillWork":
        require(given.elementSize in (1, 2, 4), f"an element cannot have {given.elementSize} bytes")
        require(given.width and given.height, "the fill is empty")
        require(memory.find(int(given.dst)), f"{int(given.dst):#x} is not device memory")
        plain = driver.CUDA_MEMSET_NODE_PARAMS()
        for name in ("dst", "pitch", "value", "elementSize", "width", "height"):
            setattr(plain, name, getattr(given, name))
        return cls(plain, context_or_current(context))

    def run(self, stream: int) -> None:
        fill = self.given
        name = f"cuMemsetD2D{8 * fill.elementSize}"
        self._call(name, int(fill.dst), fill.pitch, fill.value, fill.width, fill.height)


@dataclass(frozen=True)
class HostWork(Work):
    kind = "HOST"
    function: int
    data: int

    def __post_init__(self) -> None:
        require(self.function, "the function is null")

    @classmethod
    def read(cls, given: Any) -> "HostWork":
        return cls(int(given.fn), int(given.userData))

    def run(self, stream: int) -> None:
        IMPLEMENTATIONS["cuLaunchHostFunc"](stream, self.function, self.data)

    def parameters(self) -> Any:
        made = driver.CUDA_HOST_NODE_PARAMS()
        made.fn, made.userData = self.function, self.data
        return made


class WaitWork(Work):
    kind = "WAIT_EVENT"

    def __init__(self, event: Any) -> None:
        self._event = lookup(int(event), Event, "INVALID_VALUE").handle

    def run(self, stream: int) -> None:
        lookup(self._event, Event)

    def parameters(self) -> Any:
        return self._event


class RecordWork(WaitWork):
    kind = "EVENT_RECORD"

    def run(self, stream: int) -> None:
        lookup(self._event, Event).mark()
