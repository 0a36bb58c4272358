"""Round trips with other libraries, each of which must share the memory and keep the order."""

import importlib.util

import numpy as np
import pytest
from support import ONE_THREAD, compiled, run_python

from cupola.core import LaunchConfig, launch
from cupola.core.utils import StridedMemoryView

pytestmark = pytest.mark.gpu
view_of = StridedMemoryView.from_any_interface

SOURCE = """
__global__ void add_one(float *x, long stride) { x[threadIdx.x * stride] += 1; }
__global__ void fill_late(float *x, float value) {
    for (long long t = clock64(); clock64() - t < 50000000;);
    *x = value;
}
"""


def kernel(name):
    return compiled(SOURCE).get_kernel(name)


@pytest.fixture(params=["torch", "cupy"])
def library(request):
    """The module, its way to make an array from NumPy's, and its way back."""
    module = pytest.importorskip(request.param)
    if request.param == "torch":
        return module, lambda array: module.from_numpy(array).cuda(), lambda array: array.cpu().numpy()
    return module, module.asarray, module.asnumpy


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float32", "complex64"])
@pytest.mark.parametrize("index", [..., (slice(1, None), slice(None, None, 2)), (1, 2, 3), slice(0, 0)])
@pytest.mark.parametrize("shape", [(3, 4, 5), (2, 3, 4, 1, 2, 2)])
def test_a_view_agrees_with_upstream(library, stream, dtype, index, shape):
    theirs = pytest.importorskip("cuda.core.utils").StridedMemoryView
    array = library[1](np.zeros(shape, dtype))[index]
    ours, theirs = view_of(array, stream.handle), theirs.from_any_interface(array, int(stream.handle))
    for name in "shape", "dtype", "size", "device_id", "is_device_accessible", "readonly":
        assert getattr(ours, name) == getattr(theirs, name), name
    if ours.size:
        assert (ours.ptr, ours.strides) == (theirs.ptr, theirs.strides or ours._layout.to_dense().strides)


def test_a_kernel_writes_through_a_strided_view(library, stream):
    module, send, fetch = library
    matrix = send(np.zeros((4, 3), np.float32))
    column = view_of(matrix[:, 1], stream)
    launch(stream, LaunchConfig(grid=1, block=4), kernel("add_one"), column, column.strides[0])
    again = module.from_dlpack(column)
    again *= 5
    assert fetch(matrix).tolist() == [[0, 5, 0]] * 4
    with pytest.raises(TypeError, match="float64"):
        launch(stream, ONE_THREAD, kernel("add_one"), view_of(send(np.zeros(1)), -1), 1)


@pytest.mark.parametrize("make", [view_of, StridedMemoryView.from_cuda_array_interface])
def test_a_view_waits_for_its_producer(library, device, stream, make):
    array, result = library[1](np.zeros(1, np.float32)), np.zeros(1, np.float32)
    launch(device.default_stream, ONE_THREAD, kernel("fill_late"), array, 7)
    make(array, stream.handle).copy_to(view_of(result), stream)
    assert result[0] == 7


def test_a_consumer_waits_for_the_stream_of_a_view(library, stream):
    view = view_of(library[1](np.zeros(1, np.float32)), stream)
    launch(stream, ONE_THREAD, kernel("fill_late"), view, 7)
    assert library[2](library[0].from_dlpack(view))[0] == 7


def test_cupy_takes_the_array_interface_of_a_view(device, stream):
    cupy = pytest.importorskip("cupy")
    view = StridedMemoryView.from_buffer(device.allocate(24, stream=stream), (3, 2), (1, 3), dtype="f4")
    launch(stream, ONE_THREAD, kernel("fill_late"), view, 7)
    array = cupy.asarray(view)
    assert (array.data.ptr, array.strides, float(array[0, 0])) == (view.ptr, (4, 12), 7)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_small_floats_go_to_torch_and_back(stream, name):
    torch, ml_dtypes = pytest.importorskip("torch"), pytest.importorskip("ml_dtypes")
    tensor = torch.tensor([0.5, -3.0], device="cuda").to(getattr(torch, name))
    view, host = view_of(tensor, stream), np.zeros(2, getattr(ml_dtypes, name))
    view.copy_to(view_of(host), stream)
    assert host.astype(float).tolist() == [0.5, -3.0]
    assert (torch.from_dlpack(view).dtype, torch.from_dlpack(view).data_ptr()) == (tensor.dtype, view.ptr)


def test_a_torch_tensor_whose_memory_is_not_its_value_is_refused():
    torch = pytest.importorskip("torch")
    conjugate = torch.ones(4, dtype=torch.complex64, device="cuda").conj()
    for tensor in conjugate, conjugate.imag:
        with pytest.raises(BufferError, match="resolve_conj"):
            view_of(tensor, -1)


JAX = """
import jax
from core.test_views_on_gpu import ONE_THREAD, StridedMemoryView, kernel, launch, view_of
from cupola.core import Device
device = Device()
device.set_current()
stream = device.create_stream()
theirs = jax.numpy.arange(4, dtype="float32")
view = view_of(theirs, stream)
assert (view.ptr, view.shape, view.device_id) == (theirs.unsafe_buffer_pointer(), (4,), 0)
ours = StridedMemoryView.from_buffer(device.allocate(16, stream=stream), (4,), dtype="f4")
ours.copy_from(view, stream)
launch(stream, ONE_THREAD, kernel("fill_late"), ours, 7)
back = jax.dlpack.from_dlpack(ours)
assert (back.unsafe_buffer_pointer(), back.tolist()) == (ours.ptr, [7, 1, 2, 3])
"""


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")
def test_jax_shares_memory_both_ways():
    """In a process of its own, since JAX warns at every later fork."""
    done = run_python(JAX, check=False, XLA_PYTHON_CLIENT_PREALLOCATE="false")
    assert done.returncode == 0, done.stderr


def test_ordering_goes_on_after_its_first_context_is_destroyed():
    code = """
        import cupy
        from cupola.bindings.checked import driver
        from cupola.core import Device
        from cupola.core.utils import StridedMemoryView
        for _ in range(2):
            context = driver.cuCtxCreate(None, 0, Device(0).device_id)
            memory = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(int(driver.cuMemAlloc(4)), 4, None, 0), 0)
            array, stream = cupy.ndarray(1, "f4", memory), driver.cuStreamCreate(1)
            for _ in range(2):
                StridedMemoryView.from_dlpack(array, stream)
            driver.cuStreamSynchronize(stream)
            driver.cuCtxDestroy(context)
    """
    pytest.importorskip("cupy")
    run_python(code)
