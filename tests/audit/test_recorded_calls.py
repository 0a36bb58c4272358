"""Every function, through the engine, into a library that was compiled against the headers."""

from .entries import changed, table_of, with_argument


def test_arguments_arrive_and_outputs_return_through_the_right_symbol(library, line, problems):
    assert problems("calls", library, line) == []


def test_each_fault_planted_in_the_table_is_found(problems):
    table = table_of("driver", 13)
    planted = {
        "cuMemAlloc": with_argument(table["cuMemAlloc"], 1, 2, ("int", 4, False)),  # too narrow
        "cuDeviceGetCount": with_argument(table["cuDeviceGetCount"], 0, 2, ("int", 4, False)),  # unsigned
        "cuEventElapsedTime": with_argument(table["cuEventElapsedTime"], 0, 2, ("int", 4, True)),  # a float
        "cuMemFree": changed(table["cuMemFree"], 4, "u4 u4"),  # the shape passes half of the pointer
        "cuCtxSetCurrent": changed(table["cuCtxSetCurrent"], 1, "cuCtxPushCurrent_v2"),
        "cuStreamQuery": changed(table["cuStreamQuery"], 2, None),  # no symbol for the per-thread stream
    }
    found = {problem.partition(":")[0] for problem in problems("calls", "driver", 13, planted)}
    assert found == {f"{name} per thread" for name in planted} | planted.keys() - {"cuStreamQuery"}


def test_a_field_planted_at_the_wrong_offset_is_found(problems):
    table, planted = table_of("nvml", 13), {}
    for name, side in ("nvmlDeviceGetFanSpeedRPM", 2), ("nvmlDeviceGetTemperatureV", 3):  # set, get
        spec = table[name][6][1][2]
        planted[name] = with_argument(table[name], 1, 2, changed(spec, side, changed(spec[side], 1, 0)))
    assert {
        problem.split()[0].rstrip(":") for problem in problems("calls", "nvml", 13, planted)
    } == planted.keys()
