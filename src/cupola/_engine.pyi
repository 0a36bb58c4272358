"""The C engine (native/). Private: nothing here checks its arguments as a public function would."""

from collections.abc import Callable, Iterator
from inspect import Signature
from types import ModuleType
from typing import Any, Literal, Self, SupportsIndex

from typing_extensions import CapsuleType

def set_hooks(
    *,
    # bindings
    describe_function: Callable[[Function, str], Any] = ...,  # its "doc" or its "signature"
    kernel_param_type: Callable[[Any, Any], tuple[Type | None, Any]] = ...,
    live_list: Callable[[list[Any], Any, str], list[Any]] = ...,  # wraps the value of an array field
    callback_address: Callable[[Type, str, Any], int] = ...,  # type, its C prototype, a Python callable
    run_one_shot: Callable[..., None] = ...,  # a ticket, and for a stream callback its stream and status
    # core
    driver_address: Callable[[str], int] = ...,
    driver_error: Callable[[str, int], Exception] = ...,
    warn_unreleased: Callable[[str, BaseException], None] = ...,
    Buffer: type[Buffer] = ...,
    Event: type[Event] = ...,
    as_stream: Callable[[Any], Stream] = ...,  # for anything that is not a Stream
    event_flags: Callable[[Any], int] = ...,
    find_device: Callable[[Any], Device] = ...,  # Device(...) off the fast path
    classify_type: Callable[[type], object] = ...,  # a Category, or a table of C functions
    dtype_bit: Callable[[Any], int] = ...,
    cupy_stream: Callable[[int], Any] = ...,
    convert_argument: Callable[[Any, int, Any, Any], bytes] = ...,  # kernel, index, value, stream
    launch_error: Callable[[BaseException, Any, Any, Any], None] = ...,  # error, stream, config, kernel
    sweep: Callable[[], None] = ...,  # on the main thread, soon after MARK_DONE or RUN_ERRAND has run
    run_host_function: Callable[[int], object] = ...,  # a ticket
    keep_context: Callable[[int], Resource | None] = ...,  # the green context with this address
    allow_shared: Callable[[Any, int, int], int] = ...,  # kernel, bytes, device
    allocation_error: Callable[[BaseException, int, Any], None] = ...,  # error, size, pool
    count_error: Callable[[Any, int], Exception] = ...,
) -> None: ...

# ---- bindings ----

class LazyModule(ModuleType): ...

class Type:
    name: str
    size: int
    align: int
    cls: Any
    def __new__(cls, kind: str, name: str, size: int, /, **details: Any) -> Self: ...
    def read(self, address: int, /) -> Any: ...
    def write(self, address: int, value: Any, /) -> tuple[object, int]:
        """Returns what must stay alive, and the length of a buffer or list (-1 for anything else)."""

class Handle:
    def __index__(self) -> int: ...
    def getPtr(self) -> int: ...

def handle_class(name: str, /) -> type[Handle]: ...

class Struct:
    def __buffer__(self, flags: int, /) -> memoryview: ...
    def getPtr(self) -> int: ...
    def _has_pointers(self) -> bool: ...
    def _kept_length(self, offset: int, /) -> int | None:
        """The length of the list that was assigned to the pointer at `offset`, if any."""
    @classmethod
    def _zeros(cls, count: SupportsIndex, /) -> Self: ...
    @classmethod
    def _view(cls, address: int, count: int, readonly: bool, owner: object, /) -> Self: ...

class Field:
    is_list: bool
    def __get__(self, owner: Any, cls: Any = None, /) -> Any: ...
    def __set__(self, owner: Any, value: Any, /) -> None: ...
    def __new__(cls, owner: Type, name: str, offset: int, type: Type, /) -> Self: ...

class Function:
    __name__: str
    __signature__: Signature
    def __new__(
        cls,
        name: str,
        module: str,
        parameters: tuple[str, ...],
        shape: str,
        arguments: tuple[Any, ...],
        status: Type,
        result: Type | None,
        keeps_gil: bool,
        resolve: Callable[[str], int],
        fail: Callable[[str, int, object], Exception] | None,
        /,
    ) -> Self: ...
    def __call__(self, *args: Any, **keywords: Any) -> Any: ...
    def _forget(self) -> None:
        """Makes the next call resolve the symbol again."""

NOT_INITIALIZED: int  # the address of a function that only returns CUDA_ERROR_NOT_INITIALIZED

def last_errno() -> int:
    """errno after this thread's latest call of a function that returns a value instead of a status."""

class Guard:
    def __new__(cls, function: Callable[..., int], /) -> Self: ...
    def __call__(self, *args: Any) -> int: ...

# ---- core ----

# The addresses of host functions (native/host.c).
COPY_ON_HOST: int
MARK_DONE: int
RUN_ERRAND: int
RUN_HOST_FUNCTION: int
RUN_ONE_SHOT: int
RUN_STREAM_CALLBACK: int

def stop_finalizers() -> None: ...

class Resource:
    _address: int
    _context: int
    _device: int
    _parent: Any
    _owner: object
    @property
    def is_closed(self) -> bool: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *error: object) -> None: ...
    def _own(self, handle: int, context: int, device: int, owner: object, /) -> Self:
        """Opens a new object whose last hold calls `_release()`. `owner` is kept and held until then."""
    def _hold(self) -> None: ...
    def _drop(self) -> None: ...

class Using:
    def __enter__(self) -> None: ...
    def __exit__(self, *error: object) -> None: ...

def using(first: Resource, /, *others: Resource) -> Using:
    """Keeps resources from being released, in the context of the first. Raises if one is closed.

    If the first is a stream that a GraphBuilder is capturing, the graph keeps the others.
    """

def entered(context: int, /) -> Using:
    """Makes `context` current, and then restores the caller's. 0 leaves the current one."""

class Event(Resource):
    _flags: int

class Stream(Resource):
    @property
    def _keep(self) -> Callable[..., None] | None:
        """While a GraphBuilder captures the stream: takes whatever its work uses."""
    @classmethod
    def _adopt(cls, handle: int, context: int, device: int, owned: bool, owner: object, /) -> Self: ...
    def record(self, event: Event | None = None, options: Any = None) -> Any: ...

class Buffer(Resource):
    _size: int
    _thread: int  # the one that chose the stream, if that is the per-thread default stream
    _memory_resource: Any
    @classmethod
    def _adopt(cls, address: int, size: int, resource: Any, owner: object, stream: Any, /) -> Self: ...
    def _export(self, device: tuple[int, int], versioned: bool, /) -> CapsuleType: ...
    def close(self, stream: Any = None) -> None: ...
    def _set_stream(self, stream: Any, /) -> None: ...

class Pool(Resource):
    def _open(self, handle: int, device: int, owned: bool, frees_directly: bool, /) -> None: ...
    def allocate(self, size: SupportsIndex, *, stream: Any) -> Any: ...

class Device:
    _context: int
    _pool: Pool | None
    @property
    def device_id(self) -> int: ...
    def __new__(cls, device_id: Device | SupportsIndex | None = None) -> Self: ...
    @classmethod
    def _all(cls, count: int, /) -> tuple[Self, ...]: ...
    def create_event(self, options: Any = None) -> Any: ...
    def allocate(self, size: SupportsIndex, *, stream: Any) -> Any: ...

class Kernel:
    _address: int
    @classmethod
    def _adopt(cls, handle: int, parameters: tuple[tuple[int, int, int, int], ...], /) -> Self: ...

class Config:
    grid: Any
    cluster: Any
    block: Any
    shmem_size: int
    is_cooperative: bool
    programmatic_stream_serialization: bool
    cluster_scheduling_policy_preference: str | None
    priority: int
    def __init__(
        self,
        grid: Any = None,
        cluster: Any = None,
        block: Any = None,
        shmem_size: SupportsIndex | None = None,
        is_cooperative: bool = False,
        programmatic_stream_serialization: bool = False,
        cluster_scheduling_policy_preference: Literal["DEFAULT", "SPREAD", "LOAD_BALANCING"] | None = None,
        priority: SupportsIndex | None = None,
    ) -> None: ...

def file_stamps(paths: bytes, /) -> bytes:
    """Each path ends with a NUL. Gives four 64-bit numbers for each: ctime, mtime, size (or -1) and inode."""

def describe_array(source: object, /) -> tuple[Any, ...] | None:
    """Reads a DLPack capsule, or an object with an exchange table, as
    (address, device, element, shape, strides, is read-only, the producer's stream)."""

class View:
    @property
    def ptr(self) -> int: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...] | None: ...
    @property
    def device_id(self) -> int: ...
    @property
    def is_device_accessible(self) -> bool: ...
    @property
    def readonly(self) -> bool: ...
    @property
    def exporting_obj(self) -> Any: ...
    _element: tuple[int, int, int]
    _keeper: Any
    def _as_array(self) -> Any: ...
    @classmethod
    def from_any_interface(cls, obj: object, stream_ptr: Any = None) -> Self: ...
    @classmethod
    def from_dlpack(cls, obj: object, stream_ptr: Any = None) -> Self: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    @classmethod
    def _make(
        cls,
        address: int,
        device: tuple[int, int],
        element: tuple[int, int, int],
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None,
        readonly: bool,
        exporter: object,
        keeper: object,
        /,
    ) -> Self: ...
    def _export(self, versioned: bool, /) -> CapsuleType: ...
    @classmethod
    def _exchange_capsule(cls) -> CapsuleType: ...

def launch(stream: Any, config: Config, kernel: Kernel, *kernel_args: Any) -> None: ...

# ---- graphs ----

class Kept:
    """A reference to each object but a number, and a hold on each resource."""

    def __new__(cls, *objects: object) -> Self: ...
    def __iter__(self) -> Iterator[Any]: ...

class GraphMemory: ...

class Graph(Resource):
    _is_exposed: bool
    _launches: int
    _kept: dict[int, Any]
    _retired: list[Any]
    _fence: int
    def launch(self, stream: Any) -> None: ...
    def _track(self, kept: dict[int, Any], retired: list[Any], /) -> None: ...
    def _replace(self, key: int, kept: Kept, /) -> None: ...

class Node:
    address: int
    key: int
    plain_place: Stream | None

class NodeView:
    _graph: Any
    _record: Any
    _node: Any
    @classmethod
    def _of(cls, graph: Graph, record: Node, node: object, /) -> Self: ...

class KernelNodeView(NodeView):
    def update(self, *, config: Config, kernel: Kernel, args: tuple[Any, ...] | list[Any]) -> None: ...

def set_keeper(capture: int, keeper: Callable[..., None] | None, /) -> None:
    """Says what takes the objects that a capture uses; with None, that it has ended."""

def fill_kernel_node(
    address: int, place: Stream, config: Any, kernel: Any, args: Any, /
) -> tuple[bytes, Kept]:
    """Checks a launch and writes it as CUDA_KERNEL_NODE_PARAMS, which points into the bytes."""
