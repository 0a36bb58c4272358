"""What holds for everything that has close(). A new such class fails the first test until it has a row."""

import gc
import importlib
import os
import pkgutil
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from support import compiled
from texture import making
from texture.fake_driver import FakeDriver

from cupola import core
from cupola.bindings import nvjitlink
from cupola.bindings.checked import driver, nvrtc
from cupola.core import Device, graph, texture
from cupola.core._memory.ipc_handle import IPCAllocationHandle, duplicate
from cupola.cpu._driver import state

SOURCE = "__global__ void nothing() {}"


def called(module, name):
    """Watches for one call of a function that Python makes to release the resource."""

    def watch(monkeypatch, make):
        calls, real = [], getattr(module, name)
        monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or real(*arguments))
        made = make()
        calls.clear()
        return made, lambda: len(calls)

    return watch


def forgotten(monkeypatch, make):
    """The engine releases these. Only the CPU device can safely be asked about a handle that is gone."""
    made = make()
    handle = int(made.handle)
    return made, (lambda: int(handle not in state.objects)) if state.devices else None


def returned(monkeypatch, make):
    made = make()
    pool = made.memory_resource.attributes
    before = pool.used_mem_current
    return made, lambda: Device().sync() or int(pool.used_mem_current < before)


def closed_descriptor(monkeypatch, make):
    made = make()
    path = f"/proc/self/fd/{int(made)}"
    return made, lambda: int(not os.path.exists(path))


class Row(NamedTuple):
    make: Callable
    use: Callable
    watch: Callable


def used(made, step):
    step(made)
    return made


def green(stream):
    groups, _ = Device().resources.sm.split(core.SMResourceOptions(count=8))
    return Device().create_context(core.ContextOptions(groups))


def descriptor(stream):
    with open(os.devnull) as file:
        return duplicate(file.fileno())


def fill(buffer, stream):
    buffer.fill(0, stream=stream)


def allocate(pool, stream):
    pool.allocate(8, stream=stream).close()


ROWS = {
    core.Stream: Row(lambda s: Device().create_stream(), lambda x, s: x.sync(), forgotten),
    core.Event: Row(lambda s: s.record(), lambda x, s: x.sync(), forgotten),
    core.Context: Row(green, lambda x, s: x.create_stream(), called(driver, "cuGreenCtxDestroy")),
    core.Buffer: Row(lambda s: core.DeviceMemoryResource(0, {}).allocate(64, stream=s), fill, returned),
    core.ManagedBuffer: Row(lambda s: core.ManagedMemoryResource({}).allocate(64, stream=s), fill, returned),
    core.VirtualMemoryBuffer: Row(lambda s: core.VirtualMemoryResource(0).allocate(64, stream=s), fill, called(driver, "cuMemRelease")),
    core.DeviceMemoryResource: Row(lambda s: core.DeviceMemoryResource(0, {}), allocate, forgotten),
    core.PinnedMemoryResource: Row(lambda s: core.PinnedMemoryResource({}), allocate, forgotten),
    core.ManagedMemoryResource: Row(lambda s: core.ManagedMemoryResource({}), allocate, forgotten),
    IPCAllocationHandle: Row(descriptor, lambda x, s: int(x), closed_descriptor),
    core.Program: Row(lambda s: used(core.Program("", "c++"), lambda x: x.handle), lambda x, s: x.compile("ptx"), called(nvrtc, "nvrtcDestroyProgram")),
    core.Linker: Row(lambda s: used(core.Linker(compiled(SOURCE)), lambda x: x.handle), lambda x, s: x.link("cubin"), called(nvjitlink, "destroy")),
    graph.GraphBuilder: Row(lambda s: Device().create_graph_builder().begin_building(), lambda x, s: x.end_building(), called(driver, "cuStreamEndCapture")),
    graph.Graph: Row(lambda s: graph.GraphDefinition().instantiate(), lambda x, s: x.launch(s), called(driver, "cuGraphExecDestroy")),
    texture.OpaqueArray: Row(lambda s: making.array(), lambda x, s: x.copy_from(np.zeros((4, 8), "f4"), stream=s), called(driver, "cuArrayDestroy")),
    texture.MipmappedArray: Row(lambda s: making.mipmap(), lambda x, s: x.get_level(0), called(driver, "cuMipmappedArrayDestroy")),
    texture.TextureObject: Row(lambda s: making.texture(making.array()), lambda x, s: x.__enter__(), called(driver, "cuTexObjectDestroy")),
    texture.SurfaceObject: Row(lambda s: making.surface(making.array(surface=True)), lambda x, s: x.__enter__(), called(driver, "cuSurfObjectDestroy")),
}  # fmt: skip

# These need OpenGL or NVML, so tests/texture/test_graphics.py and tests/system/test_events.py have them.
ELSEWHERE = {"GraphicsResource", "DeviceEvents", "RegisteredSystemEvents"}
# These have close() only because upstream's do, and hold nothing.
EMPTY = {"GraphMemoryResource", "ProgramCacheResource", "FileStreamProgramCache", "InMemoryProgramCache"}
# No user gets one of these as such.
INTERNAL = {"Owned", "Pool", "ShareablePool", "Handle", "Listener", "Green", "Root", "Chunk", "Range", "ImportedBuffer"}  # fmt: skip


def test_every_class_that_can_be_closed_has_a_row():
    modules = [
        importlib.import_module(each.name) for each in pkgutil.walk_packages(core.__path__, "cupola.core.")
    ]
    classes = {cls for module in modules for cls in vars(module).values() if isinstance(cls, type)}
    found = {
        cls.__name__ for cls in classes if hasattr(cls, "close") and cls.__module__.startswith("cupola.core")
    }
    assert {name for name in found if name[0] != "_"} == {cls.__name__ for cls in ROWS} | ELSEWHERE | EMPTY | INTERNAL  # fmt: skip


@pytest.mark.parametrize("way", ["close", "with", "drop"])
@pytest.mark.parametrize("cls", ROWS, ids=lambda cls: cls.__name__)
def test_a_resource_is_released_once_and_then_refuses_use(stream, monkeypatch, cls, way):
    if cls.__name__.startswith("Managed") and driver.cuDriverGetVersion() < 13000:
        pytest.skip("needs a CUDA 13 driver")
    if cls.__module__.startswith(texture.__name__) and state.devices:
        FakeDriver(monkeypatch)
    gc.collect(1)
    made, releases = ROWS[cls].watch(monkeypatch, lambda: ROWS[cls].make(stream))
    assert type(made) is cls and not made.is_closed and (releases is None or releases() == 0)
    if way == "drop":
        del made
    else:
        if way == "with":
            with made as entered:
                assert entered is made
        else:
            made.close()
        assert made.is_closed
        made.close()
        with pytest.raises(RuntimeError, match="closed"):
            ROWS[cls].use(made, stream)
    assert releases is None or releases() == 1
