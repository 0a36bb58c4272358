"""Executable graphs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ....bindings import driver
from ..dispatch import enum, implements
from ..state import Object, Refusal, lookup, objects, require
from ..streams import context_of
from .allocations import AllocateWork
from .nodes import IF, KINDS, WHILE, ChildWork, ConditionalWork, in_place_of, read_any, read_one
from .structure import Graph, Node, References, graph_of, node_of
from .work import Work

_AUTO_FREE, _DEVICE_LAUNCH = 1, 4
_IN_A_BODY = ("EMPTY", "KERNEL", "MEMCPY", "MEMSET", "GRAPH", "CONDITIONAL")


class Unfit(Refusal):
    """`result` is the end of the name of a CUgraphInstantiateResult or a CUgraphExecUpdateResult."""

    def __init__(self, name: str, detail: str, result: str) -> None:
        super().__init__(name, detail)
        self.result = result


class Step:
    """A node, as it was when its graph was instantiated."""

    def __init__(self, node: Node, places: dict[Node, int]) -> None:
        self.handle, self.work, self.is_enabled = node.handle, node.work, True
        self.before = sorted(places[other] for other in node.before)
        self.plans = [Plan(body) for body in node.bodies]

    def run(self, stream: int) -> None:
        work = self.work
        if not isinstance(work, ConditionalWork):
            if self.is_enabled:
                work.run(stream)
            for plan in self.plans:
                plan.run(stream)
        elif work.type == WHILE:
            while work.condition.cell.value:
                self.plans[0].run(stream)
        else:
            value = work.condition.cell.value
            branch = int(not value) if work.type == IF else value
            for plan in self.plans[branch : branch + 1]:
                plan.run(stream)


class Plan:
    def __init__(self, graph: Graph) -> None:
        places = {node: place for place, node in enumerate(graph.nodes)}
        self.steps = [Step(node, places) for node in graph.nodes]
        # Of the nodes that are ready, the newest runs first, so that a missing edge tends to show.
        ready, self._order = [node for node in graph.nodes if not node.before], []
        missing = {node: len(node.before) for node in graph.nodes}
        while ready:
            self._order.append(self.steps[places[node := ready.pop()]])
            for other in node.after:
                missing[other] -= 1
                if not missing[other]:
                    ready.append(other)
        if len(self._order) < len(self.steps):
            raise Unfit("INVALID_VALUE", "the graph has a cycle", "INVALID_STRUCTURE")

    def run(self, stream: int) -> None:
        for step in self._order:
            step.run(stream)

    def everything(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            for plan in step.plans:
                yield from plan.everything()

    def pair_with(self, other: Plan) -> Iterator[tuple[Step, Step]]:
        if [(s.before, len(s.plans)) for s in self.steps] != [(s.before, len(s.plans)) for s in other.steps]:
            raise Unfit("GRAPH_EXEC_UPDATE_FAILURE", "the graphs differ in shape", "TOPOLOGY_CHANGED")
        for mine, theirs in zip(self.steps, other.steps, strict=True):
            if mine.work.kind != theirs.work.kind:
                raise Unfit("GRAPH_EXEC_UPDATE_FAILURE", "a node is of another kind", "NODE_TYPE_CHANGED")
            yield mine, theirs
            for plan, new in zip(mine.plans, theirs.plans, strict=True):
                yield from plan.pair_with(new)

    def update(self, graph: Graph) -> None:
        for mine, theirs in list(self.pair_with(Plan(graph))):
            mine.work = theirs.work


class Executable(Object):
    def __init__(self, graph: Graph, flags: int) -> None:
        require(flags < 16 and flags & 5 != 5, f"{flags} is not a set of instantiation flags")
        require(not flags & _DEVICE_LAUNCH, "kernels cannot launch graphs on the CPU device", "NOT_SUPPORTED")
        require(not graph.parent, "a graph inside another cannot run by itself", "NOT_SUPPORTED")
        is_taken = graph.has_memory and graph.executable and graph.executable.handle in objects
        require(not is_taken, "a graph that allocates or frees has one instance at a time", "NOT_SUPPORTED")
        self.plan, self.flags = Plan(graph), flags
        self.steps = {step.handle: step for step in self.plan.everything()}
        if not all(condition.is_used for each in graph.family() for condition in each.conditions):
            raise Unfit("INVALID_VALUE", "a condition has no node", "CONDITIONAL_HANDLE_UNUSED")
        for step in self.steps.values():
            inside = (inner.work.kind for plan in step.plans for inner in plan.everything())
            if step.work.kind == "CONDITIONAL" and (wrong := set(inside).difference(_IN_A_BODY)):
                detail = f"the body of a conditional node cannot have a {min(wrong)} node"
                raise Unfit("NOT_SUPPORTED", detail, "NODE_OPERATION_NOT_SUPPORTED")
        super().__init__()
        graph.executable, self.references = self, References()
        self.refer_to(graph)
        self._running = threading.RLock()

    def refer_to(self, graph: Graph) -> None:
        replaced, self.references = self.references, References()
        for each in graph.family():
            self.references.take(each.references)
        replaced.release()

    def launch(self, stream: int) -> None:
        with self._running:
            for work in (step.work for step in self.steps.values()):
                if isinstance(work, AllocateWork) and work.block.is_live:
                    require(self.flags & _AUTO_FREE, "what the graph allocated last time has not been freed")
                    work.block.destroy()
                elif isinstance(work, ConditionalWork) and work.condition.default is not None:
                    work.condition.cell.value = work.condition.default
            self.plan.run(stream)

    def step(self, node: int, *kinds: str) -> Step:
        require(node_of(node, *kinds).handle in self.steps, "the executable graph does not have that node")
        return self.steps[node]

    def destroy(self) -> None:
        super().destroy()
        self.references.release()


def _executable(handle: int) -> Executable:
    return lookup(handle, Executable, "INVALID_VALUE")


@implements("cuGraphInstantiate", "cuGraphInstantiateWithFlags")
def instantiate(graph: int, flags: int) -> int:
    return Executable(graph_of(graph), flags).handle


@implements(writes_back=True)
def cuGraphInstantiateWithParams(graph: int, given: Any) -> int:
    require(given is not None, "the parameters are null")
    result = "ERROR"
    try:
        handle, result = instantiate(graph, int(given.flags)), "SUCCESS"
    except Unfit as error:
        result = error.result
        raise
    finally:
        given.result_out = enum("CUgraphInstantiateResult")[f"CUDA_GRAPH_INSTANTIATE_{result}"]
    return handle


@implements()
def cuGraphExecDestroy(handle: int) -> None:
    _executable(handle).destroy()


@implements()
def cuGraphExecGetFlags(handle: int) -> int:
    return _executable(handle).flags & ~2  # less the upload, which is over


@implements()
def cuGraphExecGetId(handle: int) -> int:
    return _executable(handle).handle


@implements()
def cuGraphLaunch(handle: int, stream: int) -> None:
    context_of(stream)
    _executable(handle).launch(stream)


@implements()
def cuGraphUpload(handle: int, stream: int) -> None:
    context_of(stream)
    _executable(handle)


@implements()
def cuGraphExecUpdate(handle: int, source: int) -> Any:
    executable, graph, made = _executable(handle), graph_of(source), driver.CUgraphExecUpdateResultInfo()
    try:
        executable.plan.update(graph)
    except Unfit as error:
        results = enum("CUgraphExecUpdateResult").__members__
        made.result = results.get(f"CU_GRAPH_EXEC_UPDATE_ERROR_{error.result}", 1)
        error.outputs = made
        raise
    executable.refer_to(graph)
    return made


def _set(read: Callable[..., Work], handle: int, node: int, *given: Any) -> None:
    step = _executable(handle).step(node)
    work = in_place_of(step.work, read_one(read, given))
    if isinstance(work, ChildWork):
        step.plans[0].update(graph_of(work.source))
    step.work = work


for _word, _, _read, _what in KINDS:
    implements(f"cuGraphExec{_word}NodeSet{_what}")(partial(_set, _read))
implements("cuGraphExecChildGraphNodeSetParams")(partial(_set, ChildWork))


@implements()
def cuGraphExecNodeSetParams(handle: int, node: int, given: Any) -> None:
    _set(read_any, handle, node, given, node_of(node).graph)


@implements()
def cuGraphNodeSetEnabled(handle: int, node: int, is_enabled: int) -> None:
    _executable(handle).step(node, "KERNEL", "MEMCPY", "MEMSET").is_enabled = bool(is_enabled)


@implements()
def cuGraphNodeGetEnabled(handle: int, node: int) -> int:
    return _executable(handle).step(node, "KERNEL", "MEMCPY", "MEMSET").is_enabled
