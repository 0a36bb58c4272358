"""Real programs, unchanged, under `cupola run`."""

import ctypes
import gc
import importlib.util
import os
import pathlib
import textwrap

import numpy as np
import pytest
from dropin.running import cupola_run
from support import LINE_12, ONE_THREAD, ROOT, download, upload

from cupola.bindings.checked import driver
from cupola.core import Program, launch

RMM = pathlib.Path(os.environ.get("CUPOLA_TEST_RMM") or ROOT / ".venv" / "rmm")
needs_rmm = pytest.mark.skipif(not RMM.is_dir(), reason="needs RMM's wheels, which `make test` installs")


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
import importlib.util, torch
from cuda.bindings import runtime

x, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph(keep_graph=True)
with torch.cuda.graph(graph):
    x += 1
    x *= 3
    if importlib.util.find_spec("torch.cuda._graph_annotations"):  # PyTorch 2.12 and later
        from torch.cuda import _graph_annotations as walk

        captured, _ = walk._get_capture_state(runtime.cudaStream_t(torch.cuda.current_stream().cuda_stream))
        (root,) = walk._get_root_nodes(captured)
        (second,) = walk._get_dependent_nodes(root)
        assert int(root) != int(second)
        walk._is_tools_id_unavailable()  # must not raise, however old libcudart is

# As PyTorch's own tests of raw_cuda_graph do.
raw = runtime.cudaGraph_t(init_value=graph.raw_cuda_graph())
status, nodes, count = runtime.cudaGraphGetNodes(raw, numNodes=runtime.cudaGraphGetNodes(raw)[2])
kinds = [runtime.cudaGraphNodeGetType(node)[1] for node in nodes]
assert kinds == [runtime.cudaGraphNodeType.cudaGraphNodeTypeKernel] * 2
assert runtime.cudaSetDevice(99)[0] == runtime.cudaError_t.cudaErrorInvalidDevice
graph.instantiate()
executable = runtime.cudaGraphExec_t(init_value=graph.raw_cuda_graph_exec())
assert runtime.cudaGraphLaunch(executable, torch.cuda.current_stream().cuda_stream) == (0,)
assert (x + 1).tolist() == [7] * 8
"""


@pytest.mark.gpu
@needs("cupy")
def test_cupy_compiles_and_runs_kernels(tmp_path):
    cupola_run("-c", CUPY + ONLY_OURS, CUPY_CACHE_DIR=tmp_path)


@pytest.mark.gpu
@needs("torch")
def test_pytorch_shares_its_graphs_with_the_runtime():
    cupola_run("-c", TORCH + ONLY_OURS)


@pytest.mark.usefixtures("line_12")
def test_a_runtime_function_that_libcudart_lacks_gives_the_status_that_pytorch_probes_for():
    code = """
        import pytest
        from cupola.bindings import checked, runtime
        pytest.raises(checked.MissingFunctionError, runtime.cudaGraphNodeGetToolsId, 0)
        import cuda.bindings
        assert runtime.cudaGraphNodeGetToolsId(0) == (runtime.cudaError_t.cudaErrorCallRequiresNewerDriver, None)
    """
    cupola_run("-c", code, path=[LINE_12], CUPOLA_CUDA=12, CUPOLA_DRIVER=None)


def test_a_program_may_pass_addresses_and_unload_its_code_as_numba_does(stream):
    code = Program('extern "C" __global__ void put(int *out) { *out = 7; }', "c++").compile("cubin")
    buffer, library = upload(stream, np.zeros(1, "i4")), code.handle
    launch(stream, ONE_THREAD, code.get_kernel("put"), ctypes.c_uint64(buffer.handle))
    assert download(stream, buffer, "i4").tolist() == [7]
    stream.sync()
    del code
    gc.collect()
    driver.cuLibraryUnload(library)


@pytest.mark.gpu
@needs("numba_cuda")
def test_numba_compiles_and_launches_a_kernel():
    code = """
        import numpy
        from numba import cuda

        @cuda.jit
        def square(x):
            x[cuda.grid(1)] **= 2

        x = cuda.to_device(numpy.arange(64))
        square[2, 32](x)
        assert (x.copy_to_host() == numpy.arange(64) ** 2).all()
        cuda.current_context().reset()
    """
    if np.lib.NumpyVersion(np.__version__) >= "2.5.0":
        pytest.skip("numba-cuda needs a NumPy before 2.5")
    cupola_run("-c", textwrap.dedent(code) + ONLY_OURS)


@needs_rmm
def test_the_binary_wheel_of_rmm_imports_against_our_cyruntime():
    code = """
        import sys, rmm, cupola.bindings
        from cupola.bindings import _loader
        assert sys.modules["cuda.bindings.cyruntime"] is cupola.bindings.cyruntime
        assert not _loader._providers and rmm.DeviceBuffer.__module__.startswith("rmm.")
    """
    cupola_run("-c", code, path=[RMM], CUPOLA_DRIVER=None, CUPOLA_CUDA=13)


@pytest.mark.gpu
@needs_rmm
def test_rmm_copies_through_our_cyruntime():
    code = """
        import rmm
        from cupola.bindings import _capsules
        rmm.reinitialize(pool_allocator=True, initial_pool_size=1 << 20)
        data = bytes(range(256))
        assert rmm.DeviceBuffer.to_device(data).copy().tobytes() == data
        assert "runtime" in _capsules._bound_whole
    """
    cupola_run("-c", code, path=[RMM])
