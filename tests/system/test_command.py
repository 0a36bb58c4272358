"""`cupola devices`."""

import io
import json
import os
import pathlib
import signal
import subprocess
import sys
import time

import pytest

from cupola import cli
from cupola.bindings import _loader, nvml
from cupola.pathfinder import DynamicLibNotFoundError

SAMPLE = pathlib.Path(__file__).parents[1] / "samples" / "devices_v1.json"
TABLE = """\
GPU  Name                    Memory  Load  Temp        Power  Processes
0    Fake Full   7,168 / 49,152 MiB   70%  61 C  123 / 300 W          3
1    Fake Split  7,168 / 49,152 MiB     -  61 C  123 / 300 W          1
2    Fake Bare                    -     -     -            -          -

GPU   PID     Memory  Process
0      17      3 MiB  -
0    4001  5,120 MiB  /usr/bin/train
0    4002          -  -
1    4003      1 MiB  /usr/bin/train
"""


@pytest.fixture
def devices(capsys):
    def run(*options):
        return cli.main(["devices", *options]), *capsys.readouterr()

    return run


def test_the_table_has_a_dash_for_what_a_gpu_does_not_support(devices):
    assert devices() == (0, TABLE, "")


def test_json_keeps_its_format_with_null_for_what_is_not_supported(devices):
    status, output, _ = devices("--json")
    report, sample = json.loads(output), json.loads(SAMPLE.read_text())
    assert (status, report | {"time": sample["time"]}) == (0, sample)
    assert report["time"] == pytest.approx(time.time(), abs=300)
    assert {key for key, value in report["devices"][2].items() if value is not None} == {
        "index",
        "name",
        "uuid",
    }


def test_a_gpu_that_fails_is_reported_beside_the_others(devices, machine):
    machine.gpus.value = 2
    machine.fail("DeviceGetPowerUsage", nvml.Return.ERROR_GPU_IS_LOST)
    status, output, _ = devices()
    assert status == 1
    assert "61 C  - / 300 W" in output
    assert output.endswith("\nGPU 1 failed: device_get_power_usage: the fake failed\n")


def test_a_process_that_is_ending_has_a_dash_for_its_name(devices, machine):
    machine.fail("SystemGetProcessName", nvml.Return.ERROR_NO_DATA)
    assert devices() == (0, TABLE.replace("/usr/bin/train", "-"), "")


def test_a_gpu_that_cannot_be_opened_has_every_key(devices, machine):
    machine.fail("DeviceGetHandle", nvml.Return.ERROR_NO_PERMISSION)
    status, output, _ = devices("--json")
    expected = dict.fromkeys(json.loads(SAMPLE.read_text())["devices"][0])
    error = "device_get_handle_by_index_v2: the fake failed"
    assert (status, json.loads(output)["devices"][1]) == (1, expected | {"index": 1, "error": error})


def test_a_driver_without_gpus_says_so(devices, machine):
    machine.gpus.value = 0
    assert devices() == (0, "The driver (999.65.06) has no GPUs.\n", "")


def test_a_driver_that_does_not_start_is_one_line(devices, machine):
    machine.fail("Init", nvml.Return.ERROR_LIB_RM_VERSION_MISMATCH)
    message = "cupola devices: NVML failed (init_v2: the fake failed); `cupola doctor` may find the cause\n"
    assert devices("--json", "--watch") == (1, "", message)


def test_no_driver_is_one_line(devices, monkeypatch):
    def missing(name):
        raise DynamicLibNotFoundError("no NVIDIA driver was found")

    monkeypatch.setattr(_loader, "load_nvidia_dynamic_lib", missing)
    monkeypatch.delitem(_loader._providers, "nvml")
    assert devices() == (1, "", "cupola devices: no NVIDIA driver was found\n")


def test_a_process_name_cannot_steer_the_terminal(devices, machine):
    machine.process_name.value = "a\x1b[2J\r\n\x7f\x9b\u202eé".encode() + b"\xff"
    assert r"5,120 MiB  a\x1b[2J\r\n\x7f\x9b\u202eé\udcff" + "\n" in devices()[1]
    output = devices("--json")[1]
    assert output.isascii() and output.replace("\n", "").isprintable()
    assert os.fsencode(json.loads(output)["devices"][1]["processes"][0]["name"]) == machine.process_name.value


def test_a_name_that_the_terminal_cannot_encode_is_spelled_out(machine, monkeypatch):
    machine.process_name.value = "é".encode()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "ascii"))
    assert cli.main(["devices"]) == 0
    assert b"MiB  \\xe9\n" in output.getvalue()


@pytest.mark.parametrize("interval", ["0", "-1", "nan", "inf", "1e30", "soon"])
def test_a_bad_interval_is_refused(capsys, interval):
    with pytest.raises(SystemExit, match="2"):
        cli.main(["devices", f"--watch={interval}"])
    assert f"'{interval}' is not a number of seconds" in capsys.readouterr().err


@pytest.mark.parametrize(("options", "interval"), [(["--watch"], 1), (["--watch", "0.25"], 0.25)])
@pytest.mark.parametrize("is_terminal", [False, True])
def test_watching_reads_anew_and_clears_only_a_terminal(
    devices, machine, monkeypatch, options, interval, is_terminal
):
    pauses = []

    def sleep(seconds):
        machine.process_name.value = b"/usr/bin/other"
        pauses.append(seconds)
        if len(pauses) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(time, "sleep", sleep)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    frames = (
        f"\x1b[H\x1b[2J{each}" if is_terminal else f"{each}\n"
        for each in (TABLE, TABLE.replace("train", "other"))
    )
    assert devices(*options) == (0, "".join(frames), "")
    assert pauses == [interval] * 2


@pytest.mark.parametrize("ending", ["Ctrl-C", "closed pipe"])
def test_watching_ends_quietly(fake_library, ending):
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(fake_library.parent),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    with subprocess.Popen(
        [sys.executable, "-m", "cupola", "devices", "--json", "--watch", "0.02"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        try:
            first, second = (json.loads(process.stdout.readline()) for _ in range(2))
            process.send_signal(signal.SIGINT) if ending == "Ctrl-C" else process.stdout.close()
            assert (process.wait(60), process.stderr.read()) == (0, b"")
        finally:
            process.kill()
    assert first["time"] < second["time"]
    assert first["devices"] == second["devices"]
