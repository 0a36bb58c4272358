"""NVML, against a fake library. No test here can reach a real driver."""

import ast
import ctypes
import pathlib
import pickle
import subprocess

import pytest
from bindings.nvml_cases import CASES
from bindings.nvml_queries import agree, plain
from cuda.bindings import nvml as upstream
from support import run_python

from cupola.bindings import _loader, nvml
from cupola.bindings._library import library
from cupola.bindings.checked import CUDAError, MissingFunctionError
from generator import model
from generator.wheels import fetch_headers

TABLE = library("nvml")


class Fake:
    """The loader's Provider for fake_nvml.c, and that library's variables."""

    def __init__(self, path):
        self._library = ctypes.CDLL(str(path))
        self.call = (ctypes.c_char * 256).in_dll(self._library, "fake_call")
        self.items, self.growths, self.status = (
            ctypes.c_int.in_dll(self._library, f"fake_{name}") for name in ("items", "growths", "status")
        )
        self.call.value, self.items.value, self.growths.value, self.status.value = b"", 2, 0, 0

    def address(self, name, symbol):
        return ctypes.cast(getattr(self._library, symbol, None), ctypes.c_void_p).value

    def describe(self):
        return "the fake lacks it"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Without a soname, so that loading it here does not stand in for the real library in other tests."""
    pins = [pin for pin in model.read_sources(model.MODEL)["lines"]["13"] if "nvml" in pin]
    include = fetch_headers(pins, model.MODEL.parent / "build" / "headers")[0]
    path = tmp_path_factory.mktemp("nvml") / "libnvidia-ml.so.1"
    source = pathlib.Path(__file__).with_name("fake_nvml.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-Werror", f"-I{include}", source, "-o", path], check=True)
    return path


@pytest.fixture(autouse=True)
def fake(built, monkeypatch):
    made = Fake(built)
    monkeypatch.setitem(_loader._providers, "nvml", made)
    TABLE.forget_addresses()
    yield made
    TABLE.forget_addresses()


def run_on_fake(built, code):
    """In a new process, where upstream finds the fake too. Returns what `code` prints."""
    guard = """
        from cuda.bindings import nvml as upstream
        from cupola.bindings import nvml
        assert upstream.system_get_driver_version() == nvml.system_get_driver_version() == "fake"
    """
    return ast.literal_eval(run_python(guard + code, LD_LIBRARY_PATH=built.parent).stdout)


@pytest.mark.parametrize("name", CASES)
def test_arguments_arrive_and_results_return(name, fake):
    arguments, expected, seen = CASES[name]
    result = plain(getattr(nvml, name)(*arguments))
    assert agree(result, expected), result
    assert fake.call.value.decode() == seen


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"error_string"}))
def test_a_failure_names_the_public_function(name, fake):
    fake.status.value = nvml.Return.ERROR_NOT_SUPPORTED
    with pytest.raises(nvml.NotSupportedError, match=f"^{name}: the fake cannot$") as raised:
        getattr(nvml, name)(*CASES[name][0])
    assert raised.value.function == name


def test_every_function_that_passes_fields_has_a_case():
    rules = model.read_overrides(model.MODEL, "nvml")["arguments"]
    names = [
        name for name in rules if any(rule.startswith(("set ", "get ")) for rule in rules[name].values())
    ]
    assert names
    assert {TABLE.public_name(name) for name in names} <= CASES.keys()


def test_every_function_written_by_hand_has_a_case():
    by_hand = {TABLE.public_name(name) for name in model.read_overrides(model.MODEL, "nvml")["by_hand"]}
    assert by_hand - CASES.keys() == {"device_read_prm_counters_v1"}  # which has a test of its own


def test_results_are_upstreams_but_for_its_faults(built):
    differing = run_on_fake(
        built,
        """
        from bindings.nvml_cases import CASES
        from bindings.nvml_queries import _outcome, agree
        outcomes = {name: [_outcome(each, name, CASES[name][0]) for each in (nvml, upstream)] for name in CASES
            if name != "device_get_gsp_firmware_version"}  # which crashes upstream
        print(sorted(name for name, pair in outcomes.items() if not agree(*pair)))
        """,
    )
    assert differing == [
        "device_get_vgpu_metadata",  # it does not make room for the opaque data
        "device_get_vgpu_type_supported_placements",  # it drops `mode`
        "vgpu_instance_get_metadata",
        "vgpu_type_get_name",  # it keeps the NUL
    ]


def test_the_comparison_for_real_drivers_finds_the_same_faults(built):
    answered, lines = run_on_fake(
        built,
        """
        from bindings.nvml_queries import mismatches
        print(mismatches())
        """,
    )
    assert answered > 40
    assert [line.partition("(")[0] for line in lines] == ["device_get_vgpu_metadata"]


LISTS = [
    lambda: nvml.device_get_accounting_pids(1),
    lambda: nvml.device_get_topology_nearest_gpus(1, 0),
    lambda: [process.pid for process in nvml.device_get_compute_running_processes_v3(1)],
    lambda: [process.pid for process in nvml.device_get_running_process_detail_list(1, 0).proc_array],
    lambda: list(nvml.gpu_instance_get_active_vgpus(1).vgpu_instances),
]


@pytest.mark.parametrize("query", LISTS)
@pytest.mark.parametrize(("items", "growths"), [(0, 0), (1, 0), (300, 0), (2, 4)])
def test_a_list_comes_whole_even_if_it_grows_between_calls(query, items, growths, fake):
    fake.items.value, fake.growths.value = items, growths
    assert query() == list(range(100, 100 + items + growths))


@pytest.mark.parametrize("query", LISTS)
def test_a_list_that_never_stops_growing_raises(query, fake):
    fake.growths.value = 1000
    with pytest.raises(nvml.InsufficientSizeError):
        query()


def test_metadata_keeps_the_bytes_past_its_struct(fake):
    verdict = nvml.get_vgpu_compatibility(
        nvml.vgpu_instance_get_metadata(1), nvml.device_get_vgpu_metadata(1)
    )
    assert fake.call.value == b"42 42"
    assert verdict.compatibility_limit_code == nvml.VgpuPgpuCompatibilityLimitCode.OTHER


def test_arrays_of_requests_are_filled_in_place():
    counters, fields = nvml.PRMCounter_v1(2), nvml.FieldValue(2)
    fields.field_id = [1, 2]
    assert nvml.device_read_prm_counters_v1(1, counters) is counters
    assert nvml.device_get_field_values(1, fields) is fields
    assert counters.counter_id.tolist() == [100, 101]
    assert fields.value.ui_val.tolist() == [10, 20]
    assert len(nvml.device_get_field_values(1, [])) == 0


def test_an_input_struct_may_be_itself_or_its_address(fake):
    offsets = nvml.ClockOffset_v1()
    for number, argument in enumerate((offsets, offsets.ptr)):
        offsets.clock_offset_m_hz = number
        nvml.device_set_clock_offsets(1, argument)
        assert int(fake.call.value) == number


def test_a_uuid_may_be_text_or_sixteen_bytes(fake):
    nvml.device_get_handle_by_uuidv(nvml.UUIDType.ASCII, "t" * 40)
    assert fake.call.value == b"1 " + b"t" * 40
    nvml.device_get_handle_by_uuidv(nvml.UUIDType.BINARY, b"b" * 16)
    assert fake.call.value == b"2 " + b"b" * 16


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("device_get_handle_by_uuidv", (1, b"short"), ValueError),
        ("device_get_handle_by_uuidv", (3, b"u" * 16), ValueError),
        ("device_get_handle_by_uuidv", (2, 16), TypeError),
        ("device_set_hostname_v1", (1, "h" * 64), ValueError),
        ("device_set_hostname_v1", (1, "a\0b"), ValueError),
        ("device_get_conf_compute_gpu_attestation_report", (1, b"n" * 33), ValueError),
        ("device_read_write_prm_v1", (1, b"d" * 497), ValueError),
        ("device_read_prm_counters_v1", (1, [1, 2]), TypeError),
        (
            "device_read_prm_counters_v1",
            (1, nvml.PRMCounter_v1.from_buffer(bytes(nvml.PRMCounter_v1()))),
            ValueError,
        ),
        ("device_get_field_values", (1, [2.5]), TypeError),
        ("device_get_field_values", (1, nvml.FieldValue.from_buffer(bytes(nvml.FieldValue()))), ValueError),
        ("device_get_temperature_v", (1, None), TypeError),
        ("device_get_fan_speed_rpm", (1, -1), OverflowError),
        ("device_get_cpu_affinity", (1, -1), OverflowError),
        ("device_set_clock_offsets", (1, nvml.Memory()), TypeError),
        ("system_event_set_wait", (7, 0, -1), ValueError),
    ],
)
def test_bad_input_is_refused_before_the_call(name, arguments, error, fake):
    fake.status.value = nvml.Return.ERROR_UNKNOWN
    with pytest.raises(error):
        getattr(nvml, name)(*arguments)


def test_each_status_raises_the_class_that_upstream_does(built, fake):
    expected = run_on_fake(
        built,
        """
        def raised(status):
            try:
                upstream.check_status(status)
            except upstream.NvmlError as error:
                return type(error).__name__
        print({int(status): raised(status) for status in [*upstream.Return, 555] if status})
        """,
    )
    for status, name in expected.items():
        fake.status.value = status
        with pytest.raises(CUDAError) as raised:
            nvml.device_get_count_v2()
        assert type(raised.value) is getattr(nvml, name)
        assert raised.value.status == status
    assert len(expected) == len(upstream.Return)


def test_an_exception_survives_pickling():
    error = pickle.loads(pickle.dumps(nvml.NotSupportedError(3, "f")))
    assert (type(error), str(error), error.status, error.function) == (
        nvml.NotSupportedError,
        "f: the fake cannot",
        3,
        "f",
    )


def test_the_exceptions_that_shadow_builtins_have_second_names():
    assert (nvml.TimeoutError, nvml.MemoryError) == (nvml.NvmlTimeoutError, nvml.NvmlMemoryError)


def test_a_status_can_be_checked_by_hand():
    assert nvml.check_status(0) == nvml.check_status_size(nvml.Return.ERROR_INSUFFICIENT_SIZE) == 0
    with pytest.raises(nvml.InsufficientSizeError, match=r"^the fake failed$"):
        nvml.check_status(nvml.Return.ERROR_INSUFFICIENT_SIZE)
    with pytest.raises(nvml.NotSupportedError):
        nvml.check_status_size(nvml.Return.ERROR_NOT_SUPPORTED)


def test_a_function_newer_than_the_driver_raises_when_called():
    with pytest.raises(nvml.FunctionNotFoundError, match="nvmlDeviceGetGpuUptime_v1 is missing") as raised:
        nvml.device_get_gpu_uptime_v1(1)
    assert isinstance(raised.value, MissingFunctionError)
    assert isinstance(raised.value, RuntimeError)  # as upstream's is
    assert raised.value.status == nvml.Return.ERROR_FUNCTION_NOT_FOUND


def test_every_versioned_struct_starts_with_its_size():
    unversioned = set()
    for declaration in model.read_declarations(model.MODEL, "nvml"):
        name = declaration["name"]
        if (
            declaration["kind"] == "struct"
            and declaration["fields"][0][0] == "version"
            and name in TABLE._table
        ):
            record = TABLE.types.named(name).cls()
            if record.version & 0xFFFFFF != declaration["size"] or not record.version >> 24:
                unversioned.add(type(record).__name__)
    assert unversioned == {"VgpuMetadata", "VgpuPgpuMetadata"}  # in which NVML writes the version


def test_no_name_is_public_by_accident():
    assert set(nvml.__all__) - set(dir(upstream)) == {
        "device_get_applications_clock",
        "device_get_current_clocks_throttle_reasons",
        "device_get_default_applications_clock",
        "device_get_memory_info",
        "device_get_power_management_mode",
        "device_get_supported_clocks_throttle_reasons",
        "device_get_temperature",
        "device_reset_applications_clocks",
        "device_set_applications_clocks",
        "device_set_gpc_clk_vf_offset",
        "device_set_mem_clk_vf_offset",
        "device_set_power_management_limit",
    }


def test_a_first_name_loads_no_other_package_and_not_the_companion():
    run_python(
        """
        import sys
        before = set(sys.modules)
        from cupola.bindings import nvml
        nvml.init_v2, nvml.ClockType, nvml.device_get_memory_info_v2
        added = set(sys.modules) - before - {"__future__"}
        assert not [name for name in added if not name.startswith("cupola") or "_by_hand" in name], added
        """
    )


def test_the_usual_queries_need_no_numpy(built):
    run_python(
        """
        import sys
        from cupola.bindings import nvml
        assert nvml.device_get_memory_info_v2(1).used == 3
        assert nvml.device_get_compute_running_processes_v3(1)[1].pid == 101
        assert "numpy" not in sys.modules
        """,
        LD_LIBRARY_PATH=built.parent,
    )
