"""The cost of launching and updating a graph above C, and of building one by its size. Needs a GPU."""

import ctypes
import gc
import importlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import timing
from .calls import SOURCE
from .results import Figure

PACKAGES = ("cupola", "cuda")
SIZES = (1_000, 10_000)
MOST_ROUNDS = 100
UPDATE = "{}.update(config=config, kernel=five, args=(A, {x}, {x}, {x}, N))"

# The name, the C loop, the statement, and the target.
ROWS = [
    ("launch a graph of one kernel", "launch", "graph.launch(stream)", 0.5),
    ("update a kernel node", "update", UPDATE.format("view", x="x"), 0.5),
    ("the same, with graph[node]", "update", UPDATE.format("graph[node]", x="x"), 0.5),
    (
        "twice: update to another Buffer, and launch",
        "alternate",
        "; ".join(f"{UPDATE.format('view', x=x)}; graph.launch(stream)" for x in "yx"),
        None,
    ),
]


def _names(package: str, stream: Any) -> dict[str, Any]:
    core = importlib.import_module(f"{package}.core")
    device = core.Device()
    device.set_current()
    stream = device.create_stream(stream)  # a wrapper, which keeps it alive for the buffers
    five = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
    return {
        "Definition": importlib.import_module(f"{package}.core.graph").GraphDefinition,
        "launch": core.launch,
        "device": device,
        "stream": stream,
        "five": five.get_kernel("five"),
        "config": core.LaunchConfig(grid=1, block=32),
        **{name: device.allocate(1024, stream=stream) for name in "xy"},
        # Upstream passes a Python float as a double, so it gets NumPy scalars, made beforehand.
        "A": 2.0 if package == "cupola" else np.float32(2),
        "N": 32 if package == "cupola" else np.int32(32),
    }


def _arguments(names: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(names[name] for name in ("config", "five", "A", "x", "x", "x", "N"))


def _with_graph(names: dict[str, Any]) -> dict[str, Any]:
    """A new one for each round, since upstream's graph grows with every update."""
    node = names["Definition"]().launch(*_arguments(names))
    graph = node.graph.instantiate()
    graph.launch(names["stream"])
    names["stream"].sync()
    names.update(node=node, graph=graph, view=graph[node])
    return names


def _calls(sides: list[dict[str, Any]], rounds: int) -> Iterator[Figure]:
    built, ours = timing.build("graph_loops.c", "cuda"), sides[0]
    owners = ours["stream"], ours["five"], ours["device"].context, ours["x"], ours["y"]
    setup = (ctypes.c_uint64 * (len(owners) + 2))(*(int(owner.handle) for owner in owners))
    if built.prepare(setup):
        raise RuntimeError("the C loops could not make their graph")
    for name, loop, statement, target in ROWS:
        loops = [timing.c_loop(built, loop, setup), *(timing.python_loop(statement, each) for each in sides)]
        batch, samples = timing.BATCH // (4 if loop == "alternate" else 1), []
        for _ in range(rounds):
            for names in sides:
                _with_graph(names)
            samples.append(timing.one_round(loops, ours["device"].sync, batch))
        base, mine, theirs = timing.medians(samples)
        yield Figure(name, "ns", mine, theirs, base, target=target)


def _by_nodes(names: dict[str, Any], size: int) -> None:
    last, arguments = names["Definition"](), _arguments(names)
    for _ in range(size):
        last = last.launch(*arguments)
    last.graph.instantiate().close()


def _by_capture(names: dict[str, Any], size: int) -> None:
    builder, arguments = names["device"].create_graph_builder().begin_building(), _arguments(names)
    for _ in range(size):
        names["launch"](builder, *arguments)
    builder.end_building().complete().close()
    builder.close()


def _microseconds_a_node(build: Callable[..., None], names: dict[str, Any], size: int) -> float:
    gc.collect()
    start = time.perf_counter()
    build(names, size)
    return 1e6 * (time.perf_counter() - start) / size


def _scaling(sides: list[dict[str, Any]]) -> Iterator[Figure]:
    """A chain of kernels is built, instantiated and destroyed."""
    for how, build in ("node by node", _by_nodes), ("by capture", _by_capture):
        found = []
        for size in SIZES:
            ours, theirs = (
                min(_microseconds_a_node(build, names, size) for _ in range(3)) for names in sides
            )
            found.append(ours)
            yield Figure(f"build and destroy {size:,} nodes, {how}", "µs a node", ours, theirs)
        name = f"a node's cost at {SIZES[1]:,} nodes, {how}"
        yield Figure(name, "µs", found[1], found[0], against=f"{SIZES[0]:,} nodes", target=1.5)


def run(rounds: int) -> Iterator[Figure]:
    device = importlib.import_module("cupola.core").Device()
    device.set_current()
    stream = device.create_stream()
    sides = [_names(package, stream) for package in PACKAGES]
    yield from _calls(sides, min(rounds, MOST_ROUNDS))
    yield from _scaling(sides)
