"""The struct classes of the snake-case libraries, beside upstream's."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from bindings.nvml_queries import agree, plain
from cuda.bindings import nvml as upstream

from cupola.bindings import nvml

STRUCTS = [name for name in dir(upstream) if name[0] != "_" and hasattr(getattr(upstream, name), "from_ptr")]
both = pytest.mark.parametrize("module", [nvml, upstream], ids=["cupola", "upstream"])


@pytest.mark.parametrize("name", STRUCTS)
def test_the_same_bytes_read_as_upstream_reads_them(name):
    cls = getattr(nvml, name)
    contents = bytearray(len(bytes(cls())))
    if not any(spec[0] in ("list", "text", "counted") for _, _, spec in cls._layout):
        # Small and mostly zero, so that text ends and a nested count fits its array.
        contents[::8] = bytes(1 + index % 3 for index in range(len(contents[::8])))
    ours, theirs = (getattr(module, name).from_buffer(contents) for module in (nvml, upstream))
    assert hasattr(ours, "__len__") == hasattr(theirs, "__len__") or name == "GpuFabricClique_v1"
    assert name in repr(ours)
    # Upstream shows only the first clique, and a null name space as "".
    if name not in ("GpuFabricClique_v1", "GpuFabricInfo_v4", "GetMemoryLimits_v1", "SetMemoryLimits_v1"):
        assert agree(plain(ours), plain(theirs))


@both
def test_several_structs_read_as_columns_and_index_as_views(module):
    fields = module.FieldValue(3)
    fields.field_id = [1, 2, 3]
    fields[-1].scope_id = 7
    fields[0:2].timestamp = 5
    assert isinstance(fields[0].field_id, int)
    assert fields.field_id.tolist() == fields["field_id"].tolist() == [1, 2, 3]
    assert (fields.scope_id.tolist(), fields.timestamp.tolist()) == ([0, 0, 7], [5, 5, 0])
    assert fields[1].ptr == fields.ptr + module.field_value_dtype.itemsize
    assert len(module.FieldValue(0).field_id) == 0
    with pytest.raises(IndexError):
        fields[3]


@both
def test_a_nested_struct_of_an_array_like_class_is_a_column_even_of_one(module):
    fields = module.FieldValue(2)
    fields[1].value.ui_val = 9
    assert fields[1].value.ui_val[0] == fields.value.ui_val[1] == 9


@both
def test_a_nested_struct_of_any_other_class_is_a_view(module):
    info = module.GpuInstanceInfo()
    info.placement.start = 4
    assert info.placement.start == 4


@both
def test_views_share_memory(module):
    data = np.zeros(1, module.memory_dtype)
    views = [
        module.Memory.from_data(data),
        module.Memory.from_ptr(data.ctypes.data, owner=data),
        module.Memory.from_buffer(data.view("u1")),
    ]
    views[0].used = 5
    assert [view.used for view in views] == [5, 5, 5]
    assert views[0] == views[1] != module.Memory()
    assert int(views[2]) == data.ctypes.data


@both
def test_an_address_with_no_owner_is_copied_unless_the_class_is_array_like(module):
    memory, processes = module.Memory(), module.ProcessInfo(2)
    memory.used = 5
    copied = module.Memory.from_ptr(memory.ptr)
    memory.used = 6
    assert copied.used == 5
    assert module.ProcessInfo.from_ptr(processes.ptr, 2).ptr == processes.ptr


@both
def test_a_read_only_view_refuses_a_write(module):
    memory = module.Memory()
    with pytest.raises(ValueError, match="read-only"):
        module.Memory.from_ptr(memory.ptr, readonly=True).used = 1


@both
@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda module: module.Memory.from_ptr(0), ValueError),
        (lambda module: module.Memory.from_buffer(bytearray(23)), ValueError),
        (lambda module: module.Memory.from_buffer(bytearray(48)), ValueError),
        (lambda module: module.Memory.from_data(np.zeros(1, module.utilization_dtype)), ValueError),
        (lambda module: module.Memory.from_data([1, 2, 3]), TypeError),
        (lambda module: module.ProcessInfo.from_buffer(bytearray(25)), ValueError),
        (lambda module: hash(module.Memory()), TypeError),
    ],
)
def test_bad_input_raises_what_upstream_does(module, make, error):
    with pytest.raises(error):
        make(module)


@both
def test_a_row_can_be_assigned(module):
    processes, one = module.ProcessInfo(2), np.zeros(1, module.process_info_dtype)
    one["pid"] = 8
    processes[1] = one[0]
    assert processes.pid.tolist() == [0, 8]


def test_structs_can_be_assigned_to_overlapping_rows_and_sliced_with_a_step():
    processes = nvml.ProcessInfo(4)
    processes.pid = range(4)
    processes[1:] = processes[:3]
    assert processes.pid.tolist() == [0, 0, 1, 2]
    assert processes[::-2].pid.tolist() == [2, 0]
    with pytest.raises(ValueError, match="2 structs do not go into 3"):
        processes[1:] = processes[:2]
    with pytest.raises(TypeError):
        processes[0] = nvml.Memory()


def test_a_view_keeps_its_owner():
    data = np.zeros(1, nvml.memory_dtype)
    view, alive = nvml.Memory.from_ptr(data.ctypes.data, owner=data), weakref.ref(data)
    del data
    assert alive() is not None
    del view
    assert alive() is None


def test_assigning_a_counted_array_sets_its_count():
    modes = nvml.NvlinkSupportedBwModes_v1()
    modes.bw_modes = [3, 4]
    assert (modes.bw_modes.tolist(), modes.total_bw_modes) == ([3, 4], 2)
    modes.total_bw_modes = 200
    assert len(modes.bw_modes) == 23
    with pytest.raises(ValueError, match="24 items do not fit in 23"):
        modes.bw_modes = range(24)


def test_a_pointed_to_array_outlives_the_next_assignment():
    details, types, processes = (
        nvml.ProcessDetailList_v1(),
        nvml.VgpuTypeIdInfo_v1(),
        nvml.ProcessDetail_v1(2),
    )
    processes.pid = [7, 8]
    details.proc_array, types.vgpu_type_ids = processes, [7, 8]
    old_processes, old_types = details.proc_array, types.vgpu_type_ids
    for _ in range(3):
        details.proc_array, types.vgpu_type_ids = nvml.ProcessDetail_v1(2), [0, 0]
    gc.collect()
    assert old_processes.pid.tolist() == old_types.tolist() == [7, 8]


def test_a_count_never_reads_past_the_array_that_was_assigned():
    types = nvml.VgpuTypeIdInfo_v1()
    types.vgpu_type_ids = [7, 8]
    types.vgpu_count = 1000
    assert types.vgpu_type_ids.tolist() == [7, 8]


def test_arrays_of_a_read_only_struct_are_read_only():
    assert not nvml.PlatformInfo_v2.from_buffer(bytes(nvml.PlatformInfo_v2())).ib_guid.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        nvml.UnitFanSpeeds.from_buffer(bytes(nvml.UnitFanSpeeds())).fans[0].speed = 1


@pytest.mark.parametrize(
    ("record", "field", "value", "error"),
    [
        (nvml.Memory(), "used", 2.5, TypeError),
        (nvml.Memory(), "used", -1, OverflowError),
        (nvml.ProcessInfo(2), "pid", [1, 2.5], TypeError),
        (nvml.ProcessInfo(2), "pid", [1, 2, 3], ValueError),
        (nvml.PciInfo(), "bus_id", "b" * 32, ValueError),
        (nvml.PlatformInfo_v2(), "ib_guid", [1], ValueError),
        (nvml.ProcessDetailList_v1(), "proc_array", [None], TypeError),
        (nvml.PwrModelMetricsSamplePfpp1x(), "freqk_hz", np.full(16, 2.5), TypeError),
        (nvml.PwrModelMetricsSamplePfpp1x(), "freqk_hz", np.full(16, -1), OverflowError),
    ],
)
def test_a_value_that_does_not_fit_its_field_is_refused(record, field, value, error):
    with pytest.raises(error):
        setattr(record, field, value)


def test_a_struct_without_pointers_can_be_copied_and_pickled():
    processes = nvml.ProcessInfo(2)
    processes.pid = [7, 8]
    for twin in (copy.copy(processes), copy.deepcopy(processes), pickle.loads(pickle.dumps(processes))):
        assert twin == processes
        assert twin.ptr != processes.ptr
    types = nvml.VgpuTypeIdInfo_v1()
    types.vgpu_type_ids = [1]
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(types)
