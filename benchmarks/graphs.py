"""The cost of launching and updating a graph above C, and of building one by its size. Needs a GPU."""

import ctypes
import importlib
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cupola.pathfinder import find_nvidia_header_directory, load_nvidia_dynamic_lib

from .calls import BATCH, SOURCE, WARM_UP, _python_loop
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
    stream = core.Stream.from_handle(int(stream.handle))
    five = core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")
    return {
        "Definition": importlib.import_module(f"{package}.core.graph").GraphDefinition,
        "launch": core.launch,
        "device": device,
        "stream": stream,
        "five": five.get_kernel("five"),
        "config": core.LaunchConfig(grid=1, block=32),
        **{name: device.allocate(1024, stream=stream) for name in "xy"},
        "A": np.float32(2),
        "N": np.int32(32),
    }


def _arguments(names: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(names[name] for name in ("config", "five", "A", "x", "x", "x", "N"))


def _with_graph(names: dict[str, Any]) -> dict[str, Any]:
    """A new one for each round, since upstream's graph grows with every update."""
    node = names["Definition"]().launch(*_arguments(names))
    graph = node.graph.instantiate()
    names.update(node=node, graph=graph, view=graph[node])
    return names


def _c_loops(names: dict[str, Any]) -> Callable[[str, int], float]:
    ctypes.CDLL(load_nvidia_dynamic_lib("cuda").abs_path, ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory() as folder:
        built, include = f"{folder}/graph_loops.so", find_nvidia_header_directory("cudart")
        source = Path(__file__).with_name("graph_loops.c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-I{include}", source, "-o", built], check=True)
        loops = ctypes.CDLL(built)
    owners = names["stream"], names["five"], names["device"].context, names["x"], names["y"]
    setup = (ctypes.c_uint64 * (len(owners) + 2))(*(int(owner.handle) for owner in owners))
    if loops.prepare(setup):
        raise RuntimeError("the C loops could not make their graph")

    def run(name: str, calls: int) -> float:
        loop = getattr(loops, name)
        loop.restype = ctypes.c_double
        if (nanoseconds := float(loop(setup, calls))) < 0:
            raise RuntimeError(f"a call failed in the C loop {name}")
        return nanoseconds

    return run


def _calls(sides: list[dict[str, Any]], rounds: int) -> Iterator[Figure]:
    c_loop, shuffle = _c_loops(sides[0]), random.Random(0)
    for name, loop, statement, target in ROWS:
        loops: list[Callable[[int], float]] = [partial(c_loop, loop)]
        loops += [_python_loop(statement, names) for names in sides]
        batch, samples = BATCH // (4 if loop == "alternate" else 1), []
        for _ in range(rounds):
            times = [0.0] * 3
            for side in shuffle.sample(range(3), 3):
                if side:
                    _with_graph(sides[side - 1])
                loops[side](WARM_UP)
                times[side] = loops[side](batch)
                sides[0]["device"].sync()
            samples.append([times[0], times[1] - times[0], times[2] - times[0]])
        base, ours, theirs = map(statistics.median, zip(*samples, strict=True))
        yield Figure(name, "ns", ours, theirs, base, target=target)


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
    start = time.perf_counter()
    build(names, size)
    return 1e6 * (time.perf_counter() - start) / size


def _scaling(sides: list[dict[str, Any]]) -> Iterator[Figure]:
    """A chain of kernels is built, instantiated and destroyed."""
    for how, build in ("node by node", _by_nodes), ("by capture", _by_capture):
        found = []
        for size in SIZES:
            ours, theirs = (
                min(_microseconds_a_node(build, names, size) for _ in range(2)) for names in sides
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
