"""PyTorch and CuPy arrays as arguments, and Buffers as theirs."""

import numpy as np
import pytest
from support import ONE_THREAD, compiled, upload

from cupola.core import LaunchConfig, launch

pytestmark = pytest.mark.gpu

SOURCE = """
#include <cuda_bf16.h>
__global__ void twice(const float *x, float *out) { out[threadIdx.x] = 2 * x[threadIdx.x]; }
__global__ void negate(__nv_bfloat16 *x) { *x = -*x; }
__global__ void swap(float2 *z) { *z = {z->y, z->x}; }
__global__ void slow_fill(float *x) { for (long long t = clock64(); clock64() - t < 200000000;); *x = 21; }
"""
FOUR = LaunchConfig(grid=1, block=4)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


def kernel(name):
    return compiled(SOURCE).get_kernel(name)


def test_tensors_and_arrays_mix_in_one_launch(stream, torch, cupy):
    x = torch.nn.Parameter(torch.arange(6.0, device="cuda"))
    middle, out = cupy.zeros((2, 2), np.float32), torch.zeros(4).pin_memory()
    launch(stream, FOUR, kernel("twice"), x[2:], middle)
    launch(stream, FOUR, kernel("twice"), middle, out)
    stream.sync()
    assert out.tolist() == [8, 12, 16, 20]


def test_a_tensor_subclass_is_read_through_dlpack(stream, torch):
    x = torch.arange(4.0, device="cuda").as_subclass(type("Mine", (torch.Tensor,), {}))
    launch(stream, FOUR, kernel("twice"), x, x)
    stream.sync()
    assert x.tolist() == [0, 2, 4, 6]
    with pytest.raises(TypeError, match="int32"):
        launch(stream, FOUR, kernel("twice"), x.int(), x)


def test_bfloat16_and_complex_tensors_are_taken(stream, torch):
    x, z = torch.ones(1, dtype=torch.bfloat16, device="cuda"), torch.tensor([1 + 2j], device="cuda")
    launch(stream, ONE_THREAD, kernel("negate"), x)
    launch(stream, ONE_THREAD, kernel("swap"), z)
    stream.sync()
    assert (x.item(), z.item()) == (-1, 2 + 1j)
    with pytest.raises(ValueError, match="resolve_conj"):
        launch(stream, ONE_THREAD, kernel("swap"), z.conj())


def test_a_negated_view_is_refused(stream, torch):
    z, out = torch.tensor([1 + 2j], device="cuda"), torch.zeros(1, device="cuda")
    negated = z.conj().imag
    for view in negated, negated[0], negated.as_subclass(type("Mine", (torch.Tensor,), {})):
        with pytest.raises(ValueError, match="resolve_neg"):
            launch(stream, ONE_THREAD, kernel("twice"), view, out)
    for view, expected in (z.imag, 4), (negated.resolve_neg(), -4):
        launch(stream, ONE_THREAD, kernel("twice"), view, out)
        stream.sync()
        assert out.item() == expected


def test_a_wrong_tensor_is_refused_with_its_cause(stream, torch):
    good = torch.zeros(4, 4, device="cuda")
    for bad, error, message in [
        (
            good.double(),
            TypeError,
            r"twice\(\) argument 1 is 'const float \*', but the tensor is float64; convert it with \.float\(\)",
        ),
        (good.T, ValueError, r"not contiguous; use \.contiguous\(\)"),
        (good.cpu(), ValueError, "pageable host memory"),
        (good.to_sparse(), ValueError, "cannot be shared"),
        (good.to("meta"), ValueError, "cannot be shared"),
    ]:
        with pytest.raises(error, match=message):
            launch(stream, FOUR, kernel("twice"), bad, good)


def test_a_wrong_cupy_array_is_refused_with_its_cause(stream, cupy):
    good = cupy.zeros((4, 4), np.float32)
    for bad, error, message in (
        (good.astype("f8"), TypeError, "float64"),
        (good.T, ValueError, "not contiguous"),
    ):
        with pytest.raises(error, match=message):
            launch(stream, FOUR, kernel("twice"), bad, good)


def test_a_launch_waits_for_the_current_stream_of_torch(stream, torch):
    x, out = torch.zeros(1, device="cuda"), torch.zeros(1, device="cuda")
    twice, slow_fill = kernel("twice"), kernel("slow_fill")
    launch(
        stream, ONE_THREAD, twice, x, out
    )  # loading a kernel synchronizes, which would hide a missing wait
    for producer in torch.cuda.Stream(), torch.cuda.default_stream():
        x.zero_()
        torch.cuda.synchronize()
        with torch.cuda.stream(producer):
            launch(stream.from_handle(producer.cuda_stream), ONE_THREAD, slow_fill, x)
            launch(stream, ONE_THREAD, twice, x, out)
        stream.sync()
        assert out.item() == 42


def test_a_temporary_tensor_is_not_reused_under_the_kernel(stream, torch):
    x, out = torch.ones(1, dtype=torch.float64, device="cuda"), torch.zeros(1, device="cuda")
    twice, slow_fill = kernel("twice"), kernel("slow_fill")
    for _ in range(2):  # loading kernels synchronizes, so only the second round can show the fault
        launch(stream, ONE_THREAD, slow_fill, out)
        launch(stream, ONE_THREAD, twice, x.float(), out)
        torch.full((1,), 9.0, device="cuda")
        stream.sync()
        assert out.item() == 2


@pytest.mark.parametrize("through_interface", [False, True])
def test_a_launch_waits_for_the_current_stream_of_cupy(stream, cupy, through_interface):
    x, out = cupy.zeros(1, np.float32), upload(stream, np.zeros(1, np.float32))
    twice, slow_fill = kernel("twice"), kernel("slow_fill")
    launch(stream, ONE_THREAD, twice, x, out)
    stream.sync()
    with cupy.cuda.Stream(non_blocking=True) as producer:
        launch(producer, ONE_THREAD, slow_fill, x)
        only_interface = type("Array", (), {"__cuda_array_interface__": x.__cuda_array_interface__})()
        launch(stream, ONE_THREAD, twice, only_interface if through_interface else x, out)
    assert out.copy_to(np.zeros(1, np.float32), stream=stream)[0] == 42


def test_a_buffer_is_shared_without_a_copy_and_outlives_its_close(stream, torch, cupy):
    buffer = upload(stream, np.arange(4, dtype=np.float32))
    tensor, array = torch.from_dlpack(buffer).view(torch.float32), cupy.from_dlpack(buffer).view(np.float32)
    assert tensor.data_ptr() == array.data.ptr == buffer.handle
    buffer.close()
    overwriters = [upload(stream, np.zeros(4, np.float32)) for _ in range(4)]
    stream.sync()
    assert tensor.tolist() == array.tolist() == [0, 1, 2, 3]
    assert tensor.data_ptr() not in [each.handle for each in overwriters]
