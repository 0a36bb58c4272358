"""A program that closes and drops things in random order while the device is still at work with them.

    python -m threads.in_flight SEED ROUNDS [KIND ...]

Each use adds a number of its own to a total, so one that reads another's memory or texture shows.
"""

import copy
import gc
import random
import sys
import warnings

import numpy as np
from texture import making

from cupola import core
from cupola.core import launch
from cupola.core.graph import GraphCompleteOptions
from cupola.core.texture import ResourceDescriptor

SOURCE = """
__device__ long long now() { long long ns; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)); return ns; }
__global__ void spin(long long ns) { for (long long end = now() + ns; now() < end;) {} }
__global__ void store(int *cell, int n) { *cell = n; }
__global__ void add(int *total, const int *cell) { atomicAdd(total, *cell); }
__global__ void fetch(int *total, cudaTextureObject_t line) { atomicAdd(total, tex1Dfetch<int>(line, 0)); }
"""
ONE = core.LaunchConfig(grid=1, block=1)
device = core.Device(0)


def through(buffer, queue, n, code=None):
    launch(queue, ONE, code.get_kernel("store") if code else kernels["store"], buffer, n)
    launch(queue, ONE, kernels["add"], total, buffer)
    return buffer


def pool(make):
    def use(stream, n):
        made = make()
        return [made, *(through(made.allocate(4, stream=stream), stream, part) for part in (1, n - 1))]

    return use


def callback(stream, n):
    buffer = through(device.allocate(4, stream=stream), stream, n)
    core.host_launch(stream, int)
    return [buffer]


def library(stream, n):
    code = copy.copy(compiled)
    return [code, through(device.allocate(4, stream=stream), stream, n, code)]


def events(stream, n):
    other = device.create_stream()
    other.wait(event := stream.record())
    return [other, event, through(device.allocate(4, stream=other), other, n)]


def green(stream, n):
    context = device.create_context(core.ContextOptions(share))
    inner = context.create_stream()
    inner.wait(stream)
    buffer = through(device.allocate(4, stream=inner), inner, n)
    stream.wait(inner)
    return [context, inner, buffer]


def graph(allocates, is_left=False):
    def use(stream, n):
        builder = device.create_graph_builder()
        buffer = None if allocates else device.allocate(4, stream=stream)
        builder.begin_building()
        buffer = through(buffer or core.GraphMemoryResource(device).allocate(4, stream=builder), builder, n)
        if allocates and not is_left:
            buffer.close()
        builder.callback(int)
        made = builder.end_building().complete(GraphCompleteOptions(auto_free_on_launch=is_left))
        if is_left:
            buffer.set_deallocation_stream(stream)
        made.launch(stream)
        return [builder, made, buffer]

    return use


def texture(stream, n):
    buffer = device.allocate(512, stream=stream)
    launch(stream, ONE, kernels["store"], buffer, n)
    made = making.texture(ResourceDescriptor.from_linear(buffer, format="int32", num_channels=1))
    launch(stream, ONE, kernels["fetch"], total, made)
    return [buffer, made]


def array(stream, n):
    made, cell = making.array((1,), "int32"), device.allocate(4, stream=stream)
    launch(stream, ONE, kernels["store"], cell, n)
    made.copy_from(cell, stream=stream)
    cell.fill(0, stream=stream)
    made.copy_to(cell, stream=stream)
    launch(stream, ONE, kernels["add"], total, cell)
    return [made, cell]


KINDS = {
    "default": pool(lambda: core.DeviceMemoryResource(device)),
    "pool": pool(lambda: core.DeviceMemoryResource(device, {"max_size": 1 << 25})),
    "shared": pool(lambda: core.DeviceMemoryResource(device, {"max_size": 1 << 25, "ipc_enabled": True})),
    "pinned": pool(lambda: core.PinnedMemoryResource({"max_size": 1 << 25})),
    "legacy": pool(core.LegacyPinnedMemoryResource),
    "virtual": pool(lambda: core.VirtualMemoryResource(device)),
    "callback": callback,
    "library": library,
    "events": events,
    "green": green,
    "graph": graph(False),
    "allocating": graph(True),
    "leaving": graph(True, is_left=True),
    "texture": texture,
    "array": array,
}


def run(choose, rounds, kinds):
    expected = 0
    for number in range(rounds):
        stream = choose.choice([device.create_stream(), device.default_stream])
        things = [stream]
        launch(stream, ONE, kernels["spin"], 1_000_000)
        for kind in choose.choices(kinds, k=4):
            things += KINDS[kind](stream, n := choose.randrange(2, 1000))
            expected += n
        choose.shuffle(things)
        while things:
            thing = things.pop()
            if choose.random() < 0.5 and hasattr(thing, "close"):
                thing.close()
        del stream, thing
        choose.choice([int, int, gc.collect, core.GraphMemoryResource(device).trim])()
        if choose.random() < 0.3 or number == rounds - 1:
            device.sync()
            found = total.copy_to(np.empty(1, np.int32), stream=device.default_stream)[0]
            assert found == expected, f"round {number}: {found} instead of {expected}"


if __name__ == "__main__":
    warnings.simplefilter("error")
    device.set_current()
    compiled = core.Program(SOURCE, "c++").compile("cubin")
    kernels = {name: compiled.get_kernel(name) for name in ("spin", "store", "add", "fetch")}
    share, _ = device.resources.sm.split(core.SMResourceOptions(count=8))
    total = device.allocate(4, stream=device.default_stream)
    total.fill(0, stream=device.default_stream)
    device.sync()
    run(random.Random(int(sys.argv[1])), int(sys.argv[2]), sys.argv[3:] or list(KINDS))
    print("right")
