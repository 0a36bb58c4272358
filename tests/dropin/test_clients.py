"""Real programs, unchanged, under `cupola run`."""

import importlib.util

import pytest
from dropin.running import cupola_run


def needs(module):
    return pytest.mark.skipif(not importlib.util.find_spec(module), reason=f"needs {module}")


ONLY_OURS = """
import sys
served = [m.__name__ for name, m in sys.modules.items() if name in ("cuda.bindings", "cuda.pathfinder")]
assert served and all(name.startswith("cupola.") for name in served), served
"""

CUPY = """
import cupy, numpy
x = numpy.arange(1000, dtype="f4")
kernel = cupy.RawKernel('''
    #include <cuda_fp16.h>
    extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= __half2float(__float2half(2)); }''', "twice")
y = cupy.asarray(x)
kernel((1,), (1000,), (y,))
assert (y.get() == 2 * x).all()
assert (cupy.ElementwiseKernel("T a", "T b", "b = a + 3", "plus")(y).get() == 2 * x + 3).all()
assert float(y.sum()) == 2 * x.sum()
square = y[:16].reshape(4, 4)
assert numpy.allclose((square @ square).get(), square.get() @ square.get())  # pathfinder loads cuBLAS
"""

TORCH = """
import torch
from cuda.bindings import runtime
from torch.cuda import _graph_annotations, _utils

assert _utils._HAS_CUDA_BINDINGS
x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph(keep_graph=True)
with torch.cuda.graph(graph):
    stream = runtime.cudaStream_t(init_value=torch.cuda.current_stream().cuda_stream)
    x += 1
    x *= 3
    captured, _ = _graph_annotations._get_capture_state(stream)
    (root,) = _graph_annotations._get_root_nodes(captured)
    (second,) = _graph_annotations._get_dependent_nodes(root)
assert int(captured) == graph.raw_cuda_graph() and int(root) != int(second)
kind = _utils._check_cuda_bindings(runtime.cudaGraphNodeGetType(second))
assert kind == runtime.cudaGraphNodeType.cudaGraphNodeTypeKernel
if not _graph_annotations._is_tools_id_unavailable():  # needs CUDA 13.1
    graph.instantiate()
    assert [node["node_type"] for node in graph.get_graph_data()["nodes"]] == ["kernel"] * 2
try:
    _utils._check_cuda_bindings(runtime.cudaSetDevice(99))
except RuntimeError as error:
    assert "invalid device ordinal" in str(error)
else:
    raise AssertionError("no error")
graph.replay()
assert (x + 1).tolist() == [7] * 8
"""


@pytest.mark.gpu
@needs("cupy")
def test_cupy_compiles_and_runs_kernels(tmp_path):
    cupola_run("-c", CUPY + ONLY_OURS, CUPY_CACHE_DIR=tmp_path)


@pytest.mark.gpu
@needs("torch")
def test_pytorch_walks_a_graph_that_it_is_capturing():
    cupola_run("-c", TORCH + ONLY_OURS)
