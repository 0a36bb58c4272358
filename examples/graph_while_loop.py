"""A captured graph with a while loop: the GPU repeats Newton's method until it converges, with no host."""

import numpy as np

from cupola.core import Device, LaunchConfig, Program, launch

SOURCE = """
extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(unsigned long long, unsigned);

__global__ void improve(unsigned long long again, const double *x, double *root, int *rounds) {
    int i = threadIdx.x;
    double better = (root[i] + x[i] / root[i]) / 2;
    bool moved = __syncthreads_or(fabs(better - root[i]) > 1e-12 * better);
    root[i] = better;
    if (i == 0) {
        ++*rounds;
        cudaGraphSetConditional(again, moved);
    }
}
"""

device = Device()
device.set_current()
stream = device.create_stream()
improve = Program(SOURCE, "c++").compile("cubin").get_kernel("improve")

values = np.linspace(1, 1e6, 256)
x, root, rounds = (device.allocate(size, stream=stream) for size in (values.nbytes, values.nbytes, 4))
x.copy_from(values, stream=stream)

builder = device.create_graph_builder().begin_building()
root.copy_from(x, stream=builder)
rounds.fill(0, stream=builder)
again = builder.create_condition(default_value=1)
with builder.while_loop(again).begin_building() as body:
    launch(body, LaunchConfig(grid=1, block=len(values)), improve, again, x, root, rounds)
graph = builder.end_building().complete()

graph.launch(stream)
np.testing.assert_allclose(root.copy_to(np.empty_like(values), stream=stream), np.sqrt(values), rtol=1e-14)
(count,) = rounds.copy_to(np.empty(1, np.int32), stream=stream)
assert 10 < count < 20
print(f"{len(values)} square roots in one launch, whose loop ran {count} times")
