"""Copies what was captured for a conditional node's body into that body.

The driver can capture straight into a body. But if that capture fails, it destroys the body and leaves the
node pointing at it, and the process crashes when the outer graph is destroyed. So a body is captured into a
graph of its own, which nothing else needs.
"""

from collections.abc import Callable
from typing import Any

from .._base.driver import driver
from ._support import listed


def _kernel(body: int, node: Any, context: int) -> Any:
    params = driver.cuGraphKernelNodeGetParams(node)
    if int(params.kern):
        params.func = 0  # or the copy would not know its CUkernel
    made = driver.cuGraphAddKernelNode(body, None, 0, params)
    driver.cuGraphKernelNodeCopyAttributes(made, node)
    return made


def _like(adder: str, getter: str = "", has_context: bool = False) -> Callable[[int, Any, int], Any]:
    def copy(body: int, node: Any, context: int) -> Any:
        given = [getattr(driver, f"cuGraph{adder}Node{getter}")(node)] if getter else []
        return getattr(driver, f"cuGraphAdd{adder}Node")(body, None, 0, *given, *[context] * has_context)

    return copy


_COPIERS = {
    "KERNEL": _kernel,
    "MEMCPY": _like("Memcpy", "GetParams", has_context=True),
    "MEMSET": _like("Memset", "GetParams", has_context=True),
    "GRAPH": _like("ChildGraph", "GetGraph"),
    "EMPTY": _like("Empty"),
    "HOST": _like("Host", "GetParams"),
    "EVENT_RECORD": _like("EventRecord", "GetEvent"),
    "WAIT_EVENT": _like("EventWait", "GetEvent"),
}


def transplant(captured: int, body: int, context: int, stand_ins: dict[int, int]) -> None:
    """`stand_ins` are empty nodes of `captured`, each with the node of `body` that takes its place."""
    copies = dict(stand_ins)
    for node in listed(driver.cuGraphGetNodes, captured)[0]:
        if int(node) not in copies:
            kind = driver.cuGraphNodeGetType(node).name.removeprefix("CU_GRAPH_NODE_TYPE_")
            if kind not in _COPIERS:
                raise RuntimeError(f"the body of a conditional node cannot capture a {kind} node")
            copies[int(node)] = int(_COPIERS[kind](body, node, context))
    *ends, data = listed(driver.cuGraphGetEdges_v2, captured)
    if data:
        sources, targets = ([copies[int(node)] for node in end] for end in ends)
        driver.cuGraphAddDependencies_v2(body, sources, targets, data, len(data))
