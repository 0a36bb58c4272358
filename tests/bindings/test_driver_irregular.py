"""The driver's functions that are written by hand, on a small C library."""

import ctypes
import gc
import inspect
import pathlib
import weakref

import numpy as np
import pytest
from bindings.irregular import standing_in
from support import run_python

from cupola.bindings import driver
from cupola.bindings.checked import driver as checked

OK = driver.CUresult.CUDA_SUCCESS
JIT = driver.CUjit_option
PTX = driver.CUjitInputType.CU_JIT_INPUT_PTX
RANGE = driver.CUmem_range_attribute
needs_13 = pytest.mark.skipif(driver.CUDA_VERSION < 13000, reason="new in CUDA 13")


@pytest.fixture(autouse=True)
def c():
    with standing_in() as stand_in:
        yield stand_in


def test_each_step_of_a_link_writes_back_to_the_options_that_began_it(c):
    log = bytearray(16)
    values = [log, len(log), 0.0]
    keys = [JIT.CU_JIT_INFO_LOG_BUFFER, JIT.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, JIT.CU_JIT_WALL_TIME]
    link = checked.cuLinkCreate(3, keys, values)
    keys.clear()
    checked.cuLinkAddData(link, PTX, b"code and more", 4, b"part", 1, [JIT.CU_JIT_MAX_REGISTERS], [32])
    assert (c.seen(), log.rstrip(b"\0"), values[1:]) == ("1 code 32", b"part", [4, 0.0])
    assert ctypes.string_at(*checked.cuLinkComplete(int(link))) == b"cubin"
    assert values[2] == 2.5
    checked.cuLinkAddFile(link, PTX, pathlib.Path("a.ptx"), 0, None, None)
    assert c.seen() == "a.ptx"
    assert driver.cuLinkDestroy(link) == (OK,)


def test_a_log_buffer_lives_exactly_as_long_as_its_link():
    log = np.zeros(16, np.uint8)
    watch = weakref.ref(log)
    link = checked.cuLinkCreate(
        2, [JIT.CU_JIT_INFO_LOG_BUFFER, JIT.CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES], (log, 16)
    )
    del log
    gc.collect()
    checked.cuLinkAddData(link, PTX, b"x", 1, "part", 0, [], [])
    assert watch().tobytes().startswith(b"part")
    checked.cuLinkDestroy(link)
    assert watch() is None


def test_a_link_refuses_a_size_beyond_its_data():
    with pytest.raises(ValueError, match="it has 4 bytes, but size asks for 5"):
        driver.cuLinkAddData(64, PTX, b"code", 5, b"part", 0, [], [])


def load_with_symbols(names, addresses, count):
    keys = [
        JIT.CU_JIT_GLOBAL_SYMBOL_NAMES,
        JIT.CU_JIT_GLOBAL_SYMBOL_ADDRESSES,
        JIT.CU_JIT_GLOBAL_SYMBOL_COUNT,
    ]
    checked.cuModuleLoadDataEx(b"image", 3, keys, [names, addresses, count])


def test_options_that_point_to_arrays_take_lists_or_memory(c):
    load_with_symbols(["a", b"b"], [8, driver.CUdeviceptr(16)], 2)
    assert c.seen() == "a=8 b=16"
    names = (ctypes.c_char_p * 2)(b"c", b"d")
    load_with_symbols(ctypes.addressof(names), np.array([24, 32], np.uint64), 2)
    assert c.seen() == "c=24 d=32"


@pytest.mark.parametrize(
    ("names", "addresses", "error", "message"),
    [
        (["a"], [8, 16], ValueError, "NAMES has 1 items, but its count is given as 2"),
        (None, [8, 16], ValueError, "NAMES has 0 items"),
        (["a", "b"], np.zeros(1, np.uint64), ValueError, "ADDRESSES has 1 items"),
        (["a", 2], [8, 16], TypeError, "NAMES: item 1"),
        (["a", "b\0c"], [8, 16], ValueError, "NUL"),
    ],
)
def test_options_that_point_to_arrays_are_checked(names, addresses, error, message):
    with pytest.raises(error, match=message):
        load_with_symbols(names, addresses, 2)


@pytest.mark.parametrize(
    ("name", "value", "size"),
    [("TRIGGER_HOST", True, 1), ("GENERATION_FLAGS", 2**31, 4), ("FILE", b"core.%p", 8)],
)
def test_a_core_dump_setting_travels_with_its_size(c, name, value, size):
    setting = driver.CUcoredumpSettings[f"CU_COREDUMP_{name}"]
    assert driver.cuCoredumpSetAttributeGlobal(setting, value) == (OK,)
    assert c.seen() == str(size)
    status, found = driver.cuCoredumpGetAttributeGlobal(setting)
    assert (status, found, type(found)) == (OK, value, type(value))


def test_who_accesses_a_range_is_a_list_and_the_other_attributes_are_not():
    by, mostly = RANGE.CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY, RANGE.CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY
    assert driver.cuMemRangeGetAttribute(12, by, 8, 1) == (OK, [1, 0, -1])
    assert driver.cuMemRangeGetAttribute(4, mostly, 8, 1) == (OK, 1)
    assert driver.cuMemRangeGetAttribute(4, mostly, 8, 0) == (driver.CUresult.CUDA_ERROR_INVALID_VALUE, None)
    assert checked.cuMemRangeGetAttributes([4, 8], [mostly, by], 2, 8, 1) == [1, [1, 0]]
    with pytest.raises(ValueError, match="numAttributes is 2, but there are 1 sizes"):
        driver.cuMemRangeGetAttributes([4], [mostly, by], 2, 8, 1)
    with pytest.raises(ValueError, match="no type of value is known for 99"):
        driver.cuMemRangeGetAttribute(4, 99, 8, 1)


def test_capture_info_copies_the_arrays_that_the_driver_owns():
    info = driver.cuStreamGetCaptureInfo if driver.CUDA_VERSION >= 13000 else driver.cuStreamGetCaptureInfo_v3
    status, state, number, graph, nodes, edges, count = info(8)
    assert (status, state.name, int(number), int(graph), count) == (
        OK,
        "CU_STREAM_CAPTURE_STATUS_ACTIVE",
        7,
        24,
        2,
    )
    assert nodes == [driver.CUgraphNode(32), driver.CUgraphNode(48)]
    edges[0].from_port = 9
    assert [edge.from_port for edge in info(8)[5]] == [1, 2]
    assert info(0)[4:] == ([], [], 0)
    assert info(16) == (driver.CUresult.CUDA_ERROR_INVALID_VALUE, *[None] * 6)


def test_the_log_iterator_is_optional_and_advances():
    room, iterator = bytearray(16), driver.CUlogIterator(3)
    assert driver.cuLogsDumpToMemory(iterator, room, 16, 0) == (OK, driver.CUlogIterator(4), 6)
    assert (room[:6], int(iterator)) == (b"from 3", 4)
    assert driver.cuLogsDumpToMemory(None, room, 16, 0) == (OK, None, 7)
    with pytest.raises(ValueError, match="it has 16 bytes, but size asks for 17"):
        driver.cuLogsDumpToMemory(None, room, 17, 0)


def test_graphics_resources_come_singly_in_a_list_or_by_address(c):
    array = (ctypes.c_size_t * 2)(8, 24)
    for count, resources in (1, driver.CUgraphicsResource(24)), (2, [8, 24]), (2, ctypes.addressof(array)):
        checked.cuGraphicsMapResources(count, resources, 0)
        assert c.seen() == f"{count} 24"
    with pytest.raises(ValueError, match="it has 1 items, but count asks for 2"):
        driver.cuGraphicsMapResources(2, driver.CUgraphicsResource(8), 0)


def test_an_egl_frame_is_acquired_into_the_callers_handle(c):
    resource = driver.CUgraphicsResource()
    assert driver.cuEGLStreamConsumerAcquireFrame(driver.CUeglStreamConnection(8), resource, None, 5) == (OK,)
    assert (c.seen(), int(resource)) == ("8 0 5", 40)


@needs_13
def test_a_split_writes_what_it_chose_back_into_the_groups(c):
    c.skip_without("cuDevSmResourceSplit")
    whole, groups = driver.CUdevResource(), [driver.CU_DEV_SM_RESOURCE_GROUP_PARAMS() for _ in range(2)]
    whole.sm.smCount, groups[0].smCount = 100, 16
    parts, rest = checked.cuDevSmResourceSplit(2, whole, 0, groups)
    assert [part.sm.smCount for part in parts] == [group.smCount for group in groups] == [16, 8]
    assert rest.sm.smCount == 76
    with pytest.raises(ValueError, match="'groupParams': it has 2 items, but the call needs 3"):
        driver.cuDevSmResourceSplit(3, whole, 0, groups)
    with pytest.raises(TypeError, match="'groupParams': item 0"):
        driver.cuDevSmResourceSplit(1, whole, 0, [whole])


@needs_13
def test_location_info_needs_a_struct_for_each_part_of_the_range(c):
    c.skip_without("cuMemGetLocationInfo")
    locations = [driver.CUmemLocation() for _ in range(3)]
    checked.cuMemGetLocationInfo(8, 2049, 1024, 64, locations)
    assert [location.id for location in locations] == [1, 2, 3]
    with pytest.raises(ValueError, match="it has 1 items, but the call needs 2"):
        driver.cuMemGetLocationInfo(8, 1025, 1024, 64, locations[0])


@needs_13
def test_the_two_lists_of_a_batch_copy_are_set_with_their_count():
    batch = driver.CUDA_MEMCPY_BATCH_NODE_PARAMS()
    batch.set_dsts_srcs([8, 16], [24, 32])
    assert (batch.count, [int(at) for at in batch.dsts + batch.srcs]) == (2, [8, 16, 24, 32])
    with pytest.raises(ValueError, match="1 destinations go with 0 sources"):
        batch.set_dsts_srcs([8], [])


@pytest.mark.parametrize(("line", "shown"), [(12, "(flags, dev)"), (13, "(ctxCreateParams, flags, dev)")])
def test_creating_a_context_shows_the_signature_of_the_line_and_takes_both(line, shown):
    code = """
        import inspect
        from cupola.bindings.checked import driver
        driver.cuInit(0)
        assert int(driver.cuCtxCreate(0, 0)) and int(driver.cuCtxCreate(None, flags=0, dev=0))
        print(inspect.signature(driver.cuCtxCreate))
    """
    assert run_python(code, CUPOLA_CUDA=line, CUPOLA_DRIVER="cpu").stdout.strip() == shown


def test_both_faces_of_a_function_written_by_hand_have_one_signature():
    assert inspect.signature(checked.cuLinkAddData) == inspect.signature(driver.cuLinkAddData)
    assert checked.cuLinkAddData.__module__ == checked.__name__
