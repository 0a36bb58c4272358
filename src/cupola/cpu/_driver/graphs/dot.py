"""A graph as GraphViz text."""

import os
from collections.abc import Iterator

from ..dispatch import implements
from ..state import Refusal
from .structure import Graph, graph_of


def _lines(graph: Graph) -> Iterator[str]:
    yield f'subgraph cluster_{graph.handle} {{\nlabel="graph_{graph.handle}";'
    for node in graph.nodes:
        label = "\\n".join([node.work.describe(), *(f"graph_{body.handle}" for body in node.bodies)])
        yield f'"node_{node.handle}"[label="{label}"];'
        yield from (f'"node_{other.handle}" -> "node_{node.handle}";' for other in node.before)
    yield "}"


@implements()
def cuGraphDebugDotPrint(graph: int, path: bytes, flags: int) -> None:
    """The flags add nothing here."""
    lines = [line for each in graph_of(graph).family() for line in _lines(each)]
    try:
        with open(path, "w", encoding="utf-8") as file:
            file.write("\n".join(["digraph dot {", *lines, "}\n"]))
    except OSError as error:
        raise Refusal("OPERATING_SYSTEM", f"{os.fsdecode(path)}: {error.strerror}") from None
