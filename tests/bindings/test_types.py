import copy
import ctypes
import gc
import pickle
import sys
import weakref

import numpy as np
import pytest

from cupola.bindings import checked, driver
from cupola.bindings.checked import driver as checked_driver


def test_enums_behave_as_int_enums():
    success = driver.CUresult["CUDA_SUCCESS"]
    assert success is driver.CUresult(0) is driver.CUresult.CUDA_SUCCESS is next(iter(driver.CUresult))
    assert (success.name, success.value, repr(success)) == ("CUDA_SUCCESS", 0, "<CUresult.CUDA_SUCCESS: 0>")
    assert isinstance(success, int) and success in driver.CUresult and not success
    assert pickle.loads(pickle.dumps(success)) is success
    with pytest.raises(ValueError, match="not a valid CUresult"):
        driver.CUresult("CUDA_SUCCESS")


def test_both_faces_share_their_classes():
    assert checked_driver.CUstream is driver.CUstream
    assert issubclass(checked.NVRTCError, checked.CUDAError)


def test_handles_compare_and_hash_by_value():
    assert {driver.CUdeviceptr(5): "found"}[driver.CUdeviceptr(5)] == "found"
    assert driver.CUdeviceptr(5) != driver.CUdeviceptr(6)
    assert driver.CUstream(5) != driver.CUevent(5)
    assert (repr(driver.CUstream(16)), repr(driver.CUdevice(-1))) == ("<CUstream 0x10>", "<CUdevice -1>")
    assert pickle.loads(pickle.dumps(driver.CUstream(3))) == driver.CUstream(3)


def test_getptr_is_live_storage():
    handle, location = driver.CUstream(), driver.CUmemLocation()
    ctypes.c_void_p.from_address(handle.getPtr()).value = 42
    ctypes.c_int.from_address(location.getPtr() + 4).value = -9
    assert (int(handle), location.id) == (42, -9)
    assert driver.CUstream(_ptr=handle.getPtr()) == handle
    assert driver.CUmemLocation(_ptr=location.getPtr()).id == -9


def test_a_nested_struct_is_a_view_that_keeps_its_root_alive():
    properties = driver.CUmemPoolProps()
    location = properties.location
    location.id = 3
    assert properties.location.id == 3
    del properties
    gc.collect()
    assert location.id == 3


def test_an_over_aligned_struct_is_aligned():
    assert all(driver.CUtensorMap().getPtr() % 64 == 0 for _ in range(20))


def test_a_pointer_member_keeps_its_target_alive_through_a_copy():
    array = np.zeros(4)
    alive, address = weakref.ref(array), array.ctypes.data
    inner, outer = driver.CUDA_MEMCPY3D(), driver.CUDA_MEMCPY_NODE_PARAMS()
    inner.srcHost = array
    outer.copyParams = inner
    del array, inner
    assert alive() is not None and outer.copyParams.srcHost == address
    del outer
    assert alive() is None


def test_an_array_field_writes_back():
    description = driver.CUDA_TEXTURE_DESC()
    description.borderColor[2] = 0.5
    assert description.borderColor == [0, 0, 0.5, 0]
    config = driver.CUlaunchConfig()
    config.attrs.append(driver.CUlaunchAttribute())
    assert len(config.attrs) == 1


def test_reserved_bytes_round_trip():
    handle = driver.CUipcMemHandle()
    handle.reserved = content = bytes(range(64))
    assert (
        bytes(handle) == pickle.loads(pickle.dumps(handle)).reserved == copy.copy(handle).reserved == content
    )


def test_a_struct_that_points_into_the_process_is_not_pickled():
    config = driver.CUlaunchConfig()
    config.attrs = [driver.CUlaunchAttribute()]
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(config)


@pytest.mark.parametrize(
    ("struct", "field", "value", "error"),
    [
        ("CUlaunchConfig", "attrs", [None], TypeError),
        ("CUlaunchConfig", "gridDimX", 2.5, TypeError),
        ("CUlaunchConfig", "gridDimX", 2**32, OverflowError),
        ("CUlaunchConfig", "hStream", driver.CUevent(1), TypeError),
        ("CUlaunchConfig", "gridDim", 1, AttributeError),
        ("CUmemPoolProps", "location", driver.CUuuid(), TypeError),
        ("CUDA_TEXTURE_DESC", "borderColor", [1, 2, 3], ValueError),
        ("CUDA_TEXTURE_DESC", "borderColor", [1, 2, 3, None], TypeError),
        ("CUuuid", "bytes", b"x" * 17, ValueError),
    ],
)
def test_a_bad_value_is_refused_and_changes_nothing(struct, field, value, error):
    made = getattr(driver, struct)()
    with pytest.raises(error, match=field):
        setattr(made, field, value)
    assert not any(bytes(made))


def test_a_struct_lets_go_of_its_class_and_a_subclass_is_finalized():
    finalized = []
    subclass = type("Mine", (driver.CUlaunchConfig,), {"__del__": lambda self: finalized.append(self.note)})
    before = sys.getrefcount(driver.CUlaunchConfig), sys.getrefcount(subclass)
    for number in range(3):
        driver.CUlaunchConfig()
        subclass().note = number
    after = sys.getrefcount(driver.CUlaunchConfig), sys.getrefcount(subclass)
    assert (finalized, after) == ([0, 1, 2], before)
