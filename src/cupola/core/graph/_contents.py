"""What the driver cannot tell of a graph: which Python objects its nodes use."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ... import _engine
from .._base.driver import current_context, driver
from .._base.ownership import Owned
from .._launch.host import HostFunction
from .._launch.kernel import Kernel
from .._streams.context import device_of
from .._streams.event import Event
from .._streams.stream import LEGACY, Stream

if TYPE_CHECKING:
    from ._work import Operand

Kept = _engine.Kept
NOTHING = Kept()

_keys = itertools.count(1)  # the driver reuses the addresses of nodes


class Root(Owned):
    """Owns a CUgraph, and so every graph inside it. The driver itself destroys one whose capture fails."""

    __slots__ = ("is_lost", "open_bodies", "problem", "was_instantiated")
    _made_by = "GraphDefinition or GraphBuilder"
    is_lost: bool
    open_bodies: int  # how many bodies of its conditional nodes are being captured
    problem: str  # why it must not be instantiated
    was_instantiated: bool

    @classmethod
    def around(cls, graph: int) -> Root:
        self = cls.__new__(cls)
        self.is_lost, self.open_bodies, self.problem, self.was_instantiated = False, 0, "", False
        return self._own(graph, 0, -1, None)

    def _release(self) -> None:
        if not self.is_lost:
            driver.cuGraphDestroy(self._address)


class Record(_engine.Node):
    """One node. It outlasts the GraphNode that stands for it, which keeps the whole graph alive."""

    __slots__ = ("bodies", "conditional", "kept", "kind", "operands", "place", "wrapper")

    def __init__(self, address: int, kind: str) -> None:
        self.address, self.key = address, next(_keys)
        self.kind = kind  # the end of a CU_GRAPH_NODE_TYPE_ name
        self.kept = NOTHING
        self.operands: dict[str, Operand] | None = None
        self.place: Stream | None = None
        self.bodies: tuple[Contents, ...] = ()
        self.conditional: tuple[str, Any] | None = None  # its class, and its GraphCondition
        self.wrapper: weakref.ref[Any] | None = None

    def forget_bodies(self) -> None:
        bodies, self.bodies = self.bodies, ()
        for body in bodies:
            body.invalidate()


class Contents:
    """One graph, be it a root, a child or a body."""

    def __init__(self, root: Root, address: int) -> None:
        self.root, self.address = root, address  # the address is 0 once the graph has been destroyed
        self.records: dict[int, Record] = {}
        self.used: dict[int, Kept] = {}  # by nodes that were captured or cloned; by id()
        self._known: dict[object, Any] = {}
        self._places: dict[int, Stream] = {}

    def place(self, context: int = 0) -> Stream:
        """Stands for a context, by default the current one, where a launch would have its stream."""
        context = context or current_context()
        if context not in self._places:
            if not context:
                raise RuntimeError("this needs a current device: call Device().set_current() on this thread")
            self._places[context] = Stream._adopt(LEGACY, context, device_of(context), False, None)
        return self._places[context]

    def first_place(self) -> Stream:
        """Where the graph's own work is, as far as is known."""
        places = (place for contents in self.family() for place in contents._places.values())
        return next(places, None) or self.place()

    def keep(self, objects: Iterable[object]) -> None:
        for each in objects:
            if id(each) not in self.used and tuple(kept := Kept(each)):
                self.used[id(each)] = kept
                self._known[_identity(each)] = each

    def find(self, record: Record, cls: type, identity: object) -> Any:
        """The kernel, event or host function behind what the driver says of a node, if it is known."""
        own = (each for each in record.kept if _identity(each) == (cls, identity))
        return next(own, self._known.get((cls, identity)))

    def record(self, address: int) -> Record:
        if address not in self.records:
            kind = driver.cuGraphNodeGetType(address).name.removeprefix("CU_GRAPH_NODE_TYPE_")
            self.records.setdefault(address, Record(address, kind))
        return self.records[address]

    def family(self) -> Iterator[Contents]:
        """This graph, and those inside it."""
        waiting = [self]
        while waiting:
            yield (contents := waiting.pop())
            waiting += [body for record in contents.records.values() for body in record.bodies]

    def snapshot(self) -> dict[int, Any]:
        """All that an executable graph needs: under each node's key its own, and under 0 the rest."""
        found: dict[int, Any] = {0: []}
        for contents in self.family():
            found.update((each.key, each.kept) for each in contents.records.values())
            found[0] += [*contents.used.values(), Kept(*contents._places.values())]
        return found

    def everything(self) -> Kept:
        found = self.snapshot()
        return Kept(*{id(each): each for kept in (*found.pop(0), *found.values()) for each in kept}.values())

    def invalidate(self) -> None:
        for contents in list(self.family()):
            contents.address = 0
            for record in contents.records.values():
                record.address, record.kept, record.operands = 0, NOTHING, None
            for table in contents.records, contents.used, contents._known, contents._places:
                table.clear()


def _identity(value: object) -> object:
    if isinstance(value, HostFunction):
        return HostFunction, (value.address, value.data)
    if isinstance(value, Kernel | Event):
        return Kernel if isinstance(value, Kernel) else Event, value._address
    return None
