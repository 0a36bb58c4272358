"""Updating an executable graph, one node at a time and as a whole, instead of instantiating another."""

import numpy as np

from cupola.core import Device, LaunchConfig, Program
from cupola.core.graph import GraphDefinition

SOURCE = "__global__ void affine(float *x, float a, float b) { x[threadIdx.x] = a * x[threadIdx.x] + b; }"

device = Device()
device.set_current()
stream = device.create_stream()
affine = Program(SOURCE, "c++").compile("cubin").get_kernel("affine")
config = LaunchConfig(grid=1, block=64)
x = device.allocate(4 * 64, stream=stream)


def define(start, a, b):
    """The kernel's node, in a graph that fills x and then transforms it."""
    return GraphDefinition().memset(x, np.float32(start), 64).launch(config, affine, x, a, b)


def result():
    graph.launch(stream)
    (value,) = set(x.copy_to(np.empty(64, np.float32), stream=stream))
    return value


node = define(1, 2, 3)
graph = node.graph.instantiate()
assert result() == 2 * 1 + 3

graph[node].update(config=config, kernel=affine, args=(x, 10, 0.5))
assert result() == 10 * 1 + 0.5

graph.update(define(4, -1, 0).graph)
assert result() == -1 * 4

graph[node].disable()
assert result() == 4
print("one executable graph gave four results")
