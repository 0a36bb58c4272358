"""What the engine refuses before a library could read or write out of bounds."""

import copy
import ctypes

import pytest

from cupola.bindings import cufile, driver, nvml
from cupola.bindings._library import library

_SUCCEED = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0)


def stub(owner, name):
    """The engine's function, bound to C code that only succeeds."""
    table = copy.copy(library(owner))
    table._functions, table.address = {}, lambda _: ctypes.cast(_SUCCEED, ctypes.c_void_p).value
    return table.raw(name)


@pytest.mark.parametrize("attrs", ["unset", None, []])
def test_a_count_needs_its_list(attrs):
    launch, config = stub("driver", "cuLaunchKernelEx"), driver.CUlaunchConfig()
    if attrs != "unset":
        config.attrs = attrs
    assert launch(config, 0, None, None) == (0,)
    config.numAttrs = 2
    with pytest.raises(
        ValueError, match=r"a count of 2 goes with a list of 0 .* in CUlaunchConfig_st\.attrs"
    ):
        launch(config, 0, None, None)


def test_another_member_of_a_union_is_not_taken_for_a_count():
    params = driver.CUgraphNodeParams()
    params.extSemSignal.numExtSems = params.kernel.blockDimX = params.kernel.gridDimZ = 4
    assert stub("driver", "cuGraphNodeSetParams")(0, params) == (0,)


def test_a_ring_of_structs_is_an_error():
    resource = driver.CUdevResource()
    if not hasattr(resource, "nextResource"):
        pytest.skip("CUDA 12 has no struct that points to its own kind")
    resource.nextResource = driver.CUdevResource()
    resource.nextResource[0].nextResource = resource
    with pytest.raises(RecursionError, match="following a struct's pointers"):
        stub("driver", "cuDevResourceGenerateDesc")([resource], 1)


def test_a_reference_refuses_a_read_only_struct_and_a_negative_address():
    function = stub("nvml", "nvmlDeviceSetClockOffsets")
    frozen = bytes(nvml.ClockOffset_v1())
    assert function(1, nvml.ClockOffset_v1.from_buffer(bytearray(frozen))) == (0,)
    with pytest.raises(ValueError, match="read-only"):
        function(1, nvml.ClockOffset_v1.from_buffer(frozen))
    with pytest.raises(OverflowError):
        function(1, -1)


def test_a_struct_output_is_reused_only_once_the_caller_has_let_go_of_it():
    query = stub("driver", "cuArrayGetMemoryRequirements")
    held = query(0, 0)[1]
    held.size = 5
    dropped = query(0, 0)[1]
    dropped.size = 7
    del dropped
    fresh = query(0, 0)[1]
    assert (held.size, fresh.size) == (5, 0)


def test_a_count_behind_a_pointer_is_checked_too():
    with pytest.raises(ValueError, match="iocbp has 1 items, but nr asks for 8"):
        cufile.batch_io_get_status(1, 1, ctypes.c_uint(8), cufile.IOEvents(1), None)
