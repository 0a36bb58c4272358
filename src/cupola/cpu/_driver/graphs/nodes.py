"""Adding, reading and changing each kind of node."""

import ctypes
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ....bindings import driver
from ..._ptx import CONDITION_KIND
from ..dispatch import implements
from ..launches import attribute_name
from ..state import Device, require
from .allocations import AllocateWork, FreeWork
from .structure import Graph, Node, graph_of, node_of
from .work import CopyWork, FillWork, HostWork, KernelWork, RecordWork, WaitWork, Work, context_or_current

_ASSIGN_DEFAULT = 1
_BODIES_AT = 16  # the offset of phGraph_out, whose array must outlive the bindings' view of the struct
IF, WHILE, SWITCH = range(3)


class Condition:
    """Its handle is the address of its value, which is all that cudaGraphSetConditional needs."""

    def __init__(self, device: Device, default: int | None) -> None:
        cell = device.memory.allocate(4, CONDITION_KIND)
        weakref.finalize(self, device.memory.free, cell).atexit = False
        self.handle, self.default, self.is_used = cell.address, default, False
        self.cell = ctypes.c_uint32.from_address(cell.address)


class ChildWork(Work):
    kind = "GRAPH"

    def __init__(self, source: Any) -> None:
        self.source = int(source)
        require(not graph_of(source).parent, "the graph is inside another already", "NOT_SUPPORTED")


class ConditionalWork(Work):
    kind = "CONDITIONAL"

    def __init__(self, graph: Graph, given: Any) -> None:
        """The handles of the bodies are written back."""
        known = list(graph.conditions)
        while graph.parent:
            graph = graph.parent.graph
            known += graph.conditions
        found = [each for each in known if each.handle == int(given.handle) and not each.is_used]
        require(found, "the condition is from another graph, or has a node already")
        self.condition, self.type = found[0], int(given.type)
        most = {IF: 2, WHILE: 1, SWITCH: given.size}.get(self.type, 0)
        require(0 < given.size <= most, f"this kind of conditional node cannot have {given.size} bodies")
        self.condition.is_used = True
        self.new_bodies = [Graph() for _ in range(given.size)]
        self._handles = (ctypes.c_size_t * given.size)(*(body.handle for body in self.new_bodies))
        ctypes.c_size_t.from_address(given.getPtr() + _BODIES_AT).value = ctypes.addressof(self._handles)


def bodies_for(work: Work) -> Iterable[Graph]:
    if isinstance(work, ChildWork):
        return [graph_of(work.source).clone()]
    return work.new_bodies if isinstance(work, ConditionalWork) else ()


def read_any(given: Any, graph: Graph) -> Work:
    """The work that a CUgraphNodeParams describes."""
    require(given is not None, "the parameters are null")
    readers: dict[str, Callable[[], Work]] = {
        "EMPTY": Work,
        "KERNEL": lambda: KernelWork.read(given.kernel),
        "MEMCPY": lambda: CopyWork.read(_copy_of(given.memcpy.copyParams), given.memcpy.copyCtx),
        "MEMSET": lambda: FillWork.read(given.memset, given.memset.ctx),
        "HOST": lambda: HostWork.read(given.host),
        "GRAPH": lambda: ChildWork(given.graph.graph),
        "EVENT_RECORD": lambda: RecordWork(given.eventRecord.event),
        "WAIT_EVENT": lambda: WaitWork(given.eventWait.event),
        "MEM_ALLOC": lambda: AllocateWork.read(given.alloc),
        "MEM_FREE": lambda: FreeWork(given.free.dptr),
        "CONDITIONAL": lambda: ConditionalWork(graph, given.conditional),
    }
    kind = given.type.name.removeprefix("CU_GRAPH_NODE_TYPE_")
    require(kind in readers, f"the CPU device has no {kind} nodes", "NOT_SUPPORTED")
    return readers[kind]()


def _copy_of(struct: Any) -> Any:
    made = type(struct)()
    ctypes.memmove(made.getPtr(), struct.getPtr(), memoryview(struct).nbytes)
    return made


# For the functions of one kind: the word in their names, its kind, how it is read, and what it is called.
KINDS: list[tuple[str, str, Callable[..., Work], str]] = [
    ("Kernel", "KERNEL", KernelWork.read, "Params"),
    ("Memcpy", "MEMCPY", CopyWork.read, "Params"),
    ("Memset", "MEMSET", FillWork.read, "Params"),
    ("Host", "HOST", HostWork.read, "Params"),
    ("EventRecord", "EVENT_RECORD", RecordWork, "Event"),
    ("EventWait", "WAIT_EVENT", WaitWork, "Event"),
]


def read_one(read: Callable[..., Work], given: tuple[Any, ...]) -> Work:
    require(None not in given, "the parameters are null")
    return read(*given)


def _add(read: Callable[..., Work], handle: int, dependencies: list[Any], count: int, *given: Any) -> int:
    graph = graph_of(handle)
    before = graph.members(dependencies)
    require(len(set(before)) == count, "a dependency is missing, or is given twice")
    work = read_one(read, given)
    return Node(graph, work, before, bodies_for(work)).handle


def _get(kind: str, node: int) -> Any:
    return node_of(node, kind).work.parameters()


def in_place_of(old: Work, new: Work) -> Work:
    """A kernel's attributes are set apart from its parameters."""
    require(new.kind == old.kind, f"that is a node of the kind {old.kind}")
    require(new.kind not in ("MEM_ALLOC", "MEM_FREE", "CONDITIONAL"), f"a {new.kind} node cannot change")
    if isinstance(old, KernelWork) and isinstance(new, KernelWork):
        return new.having(old.launch.attributes)
    return new


def _set(read: Callable[..., Work], handle: int, *given: Any) -> None:
    node = node_of(handle)
    work = in_place_of(node.work, read_one(read, given))
    node.adopt(bodies_for(work))
    node.work = work


for _word, _kind, _read, _what in KINDS:
    implements(f"cuGraphAdd{_word}Node")(partial(_add, _read))
    implements(f"cuGraph{_word}NodeGet{_what}")(partial(_get, _kind))
    implements(f"cuGraph{_word}NodeSet{_what}")(partial(_set, _read))
implements("cuGraphAddEmptyNode")(partial(_add, Work))
implements("cuGraphAddChildGraphNode")(partial(_add, ChildWork))
implements("cuGraphAddMemAllocNode", writes_back=True)(partial(_add, AllocateWork.read))
implements("cuGraphAddMemFreeNode")(partial(_add, FreeWork))
implements("cuGraphMemAllocNodeGetParams")(partial(_get, "MEM_ALLOC"))
implements("cuGraphMemFreeNodeGetParams")(partial(_get, "MEM_FREE"))


@implements("cuGraphAddNode", "cuGraphAddNode_v2", writes_back=True)
def add_any(graph: int, dependencies: list[Any], *rest: Any) -> int:
    return _add(read_any, graph, dependencies, *rest[-2:], graph_of(graph))


@implements()
def cuGraphNodeSetParams(node: int, given: Any) -> None:
    _set(read_any, node, given, node_of(node).graph)


@implements()
def cuGraphChildGraphNodeGetGraph(node: int) -> int:
    return node_of(node, "GRAPH").bodies[0].handle


def _kernel_work(node: int) -> KernelWork:
    work = node_of(node, "KERNEL").work
    assert isinstance(work, KernelWork)
    return work


@implements()
def cuGraphKernelNodeGetAttribute(node: int, key: int) -> Any:
    made, value = (
        driver.CUlaunchAttributeValue(),
        _kernel_work(node).launch.attributes.get(attribute_name(key)),
    )
    ctypes.memmove(made.getPtr(), value or b"", len(value or b""))
    return made


@implements()
def cuGraphKernelNodeSetAttribute(node: int, key: int, value: Any) -> None:
    require(value is not None, "the value is null")
    work = _kernel_work(node)
    node_of(node).work = work.having({**work.launch.attributes, attribute_name(key): bytes(value)})


@implements()
def cuGraphKernelNodeCopyAttributes(target: int, source: int) -> None:
    node_of(target).work = _kernel_work(target).having(_kernel_work(source).launch.attributes)


@implements()
def cuGraphConditionalHandleCreate(graph: int, context: int, default: int, flags: int) -> int:
    require(flags in (0, _ASSIGN_DEFAULT), f"{flags} is not a flag of a condition")
    conditions = graph_of(graph).conditions
    conditions.append(Condition(context_or_current(context).device, default if flags else None))
    return int(conditions[-1].handle)
