"""A program whose threads are the first to use everything. It needs a process of its own."""

import importlib
import pkgutil
import random
import sys
import threading

import cupola

from .tools import EFFORT, THREADS, race

BINDINGS = "driver checked.driver runtime nvrtc checked.nvrtc nvjitlink nvvm nvfatbin nvml cufile"
PACKAGES = "core core.graph core.system core.texture core.typing core.utils pathfinder"
SOURCE = "__global__ void store(int *cell, int value) { *cell = value; }"
# A short one finds a race in importlib itself, which takes a package out of sys.modules for a moment.
SWITCH_INTERVAL = 0.05


def look_up(index):
    """Half of the threads go in one order, and so meet at each name. The others cross their path."""
    order, found = random.Random(index % 2 and index), {}
    modules = PACKAGES.split() + [f"bindings.{name}" for name in BINDINGS.split()]
    for path in order.sample(modules, len(modules)):
        module = importlib.import_module(f"cupola.{path}")
        names = sorted(module.__all__)
        names = names[:: -(-len(names) // (60 * EFFORT))]
        for name in order.sample(names, len(names)):
            value = found[path, name] = getattr(module, name)
            if hasattr(value, "getPtr"):
                repr(value())  # which reads every field
    return found


def work(index):
    from cupola.core import Device, LaunchConfig, Program, host_launch, launch, utils

    Device(0).set_current()
    builder, seen = Device(0).create_graph_builder(), []
    cell = Device(0).allocate(4, stream=builder)
    assert utils.StridedMemoryView.from_any_interface(cell, -1).shape == (4,)
    if index < 2:
        codes.append(Program(SOURCE, "c++").compile("cubin"))
    compiled.wait(60)
    launch(builder, LaunchConfig(grid=1, block=1), codes[0].get_kernel("store"), cell, index)
    host_launch(builder.stream, lambda: seen.append(index))
    return [cell.copy_to(bytearray(4), stream=builder)[0], *seen]


def import_everything():
    for module in pkgutil.walk_packages(cupola.__path__, "cupola."):
        try:
            if not module.name.endswith("__main__"):
                importlib.import_module(module.name)
        except ModuleNotFoundError as error:
            assert error.name.partition(".")[0] == "Cython"


codes, compiled = [], threading.Barrier(THREADS)
if sys.argv[1] == "names":
    first, *others = race(look_up, switch_interval=SWITCH_INTERVAL)
    assert len(first) > 500 and all(other[key] is first[key] for other in others for key in first)
elif sys.argv[1] == "work":
    assert race(work, switch_interval=SWITCH_INTERVAL) == [[index, index] for index in range(THREADS)]
else:
    import_everything()
    assert {"cupola._engine", "cupola._cython"} <= sys.modules.keys()
    assert not sys._is_gil_enabled()
