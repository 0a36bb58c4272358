import json

import pytest
from pathfinder.machines import CRASH, PARTS, Machine, for_another_processor, library, write
from support import run_python

from cupola.cli._doctor import child

DOCTOR = "import sys; from cupola.cli import main; sys.exit(main(['doctor', *sys.argv[1:]]))"

# An imitation driver runs nothing, so this stands in for the test kernel.
WORKING_KERNEL = """
from cupola.cli._doctor import child
child.ask = lambda asked, real=child.ask: {"kernel": {"ran": True}} if asked == ["kernel"] else real(asked)
"""


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def examine(machine, before=WORKING_KERNEL, **variables):
    done = machine.run(before + DOCTOR, "--json", check=False, **variables)
    report = json.loads(done.stdout)
    has_error = any(problem["severity"] == "error" for problem in report["problems"])
    assert (done.returncode, done.stderr, report["ok"]) == (int(has_error), "", not has_error)
    return report


def problems(report):
    return {f"{p['severity']} {p['id']}": f"{p['message']} {p['cure']}" for p in report["problems"]}


def test_a_sound_machine_has_no_problems_and_everything_is_listed(machine):
    machine.driver(13050)
    wheels, system = machine.wheels("13.5"), machine.toolkit("usr/local/cuda", "13.0")
    report = examine(machine)
    assert (report["format"], report["problems"], report["driver"]["cuda"]) == (1, [], "13.5")
    assert report["gpus"]["devices"] == [{"name": "G", "arch": 90, "memory_bytes": 5 << 30}]
    assert report["line"]["reason"] == "it is the only one installed in this environment"
    assert report["components"]["runtime headers"]["path"] == str(wheels / "include")
    assert report["components"]["nvrtc"] == {
        "path": str(wheels / "lib/libnvrtc.so.13"),
        "version": "13.5",
        "major": 13,
        "found_via": "site-packages",
        "toolkit": str(machine.site),
        "passed_over": [
            {"path": str(system / "lib/libnvrtc.so.13"), "reason": "not from the toolkit in use"}
        ],
        "error": None,
        "crashed": False,
    }


@pytest.mark.parametrize(
    ("driver", "problem", "facts"),
    [
        (None, "error no-driver", ["580", "CUPOLA_DRIVER=cpu"]),
        ({"version": 12040}, "error toolkit-newer-than-driver", ["13.5", "12.4", "580", "cupola[cu12]"]),
        ({"version": 13000}, "warning toolkit-newer-than-driver", ["PTX", "nvidia-cuda-nvrtc==13.0.*"]),
        ({"status": 34}, "error stub-driver", ["libcuda.so.1 is a stub"]),
        ({"status": 100}, "error no-gpu", ["nvidia-smi"]),
        ({"status": 803}, "error broken-driver", ["803", "Reboot"]),
        ({"arch": 70}, "error gpu-too-old", ["sm_70", "sm_75", "CUPOLA_CUDA=12"]),
    ],
)
def test_each_fault_of_the_driver_is_one_problem_with_its_cure(machine, driver, problem, facts):
    machine.wheels("13.5")
    if driver:
        machine.driver(**driver)
    [(found, words)] = problems(examine(machine)).items()
    assert (found, [fact for fact in facts if fact not in words]) == (problem, [])


def test_a_mixture_is_named_with_the_wheels_that_would_mend_it(machine):
    machine.driver()
    machine.wheels("13.5", ["nvrtc"])
    machine.toolkit("usr/local/cuda", "13.0", PARTS[1:])
    found = problems(examine(machine))
    assert list(found) == ["warning nvjitlink-older-than-nvrtc", "warning mixed-toolkits"]
    assert '"nvidia-nvjitlink==13.5.*"' in found["warning nvjitlink-older-than-nvrtc"]
    assert all(fact in found["warning mixed-toolkits"] for fact in ("headers 13.0", "nvidia-nvvm==13.5.*"))


def test_two_lines_a_shadowing_stub_and_a_lost_cuda_home_are_only_warnings(machine):
    folders = [machine.driver(status=34, folder="stubs").parent, machine.driver().parent]
    machine.wheels("13.5")
    machine.wheels("12.9")
    found = problems(examine(machine, CUDA_HOME="/nowhere", LD_LIBRARY_PATH="{}:{}".format(*folders)))
    assert list(found) == ["warning stub-driver", "warning mixed-majors", "warning bad-variable"]


def test_hidden_gpus_and_a_bad_line_name_their_variables(machine):
    machine.driver(status=100)
    found = problems(examine(machine, CUDA_VISIBLE_DEVICES="", CUPOLA_CUDA="11"))
    assert "CUDA_VISIBLE_DEVICES is ''" in found["error no-gpu"]
    assert "CUPOLA_CUDA is '11'" in found["error no-line"]


def test_libraries_that_crash_or_talk_cost_only_their_own_rows(machine):
    library(machine.root / "driver/libcuda.so.1", CRASH)
    wheels = machine.wheels("13.5")
    library(wheels / "lib/libnvrtc.so.13", CRASH)
    talk = 'long write(); __attribute__((constructor)) static void start(void) { write(1, "hi\\n", 3l); }'
    library(wheels / "lib/libcudart.so.13", talk)
    report = examine(machine)
    assert list(problems(report)) == ["error broken-driver", "error broken-library"]
    assert report["components"]["cudart"]["path"] and report["components"]["nvJitLink"]["version"] == "13.5"


def test_a_driver_that_hangs_is_given_up_on(machine):
    machine.wheels("13.5")
    library(
        machine.root / "driver/libcuda.so.1", "int pause(void); int cuInit(int flags) { return pause(); }"
    )
    impatient = """
from cupola.cli._doctor import child
def ask(asked, real=child.ask):
    child.PATIENCE = 1 if asked == ["gpus"] else 120
    return real(asked)
child.ask = ask
"""
    assert "did not answer" in problems(examine(machine, impatient))["error broken-driver"]


def test_a_kernel_that_does_not_run_is_an_error(machine):
    machine.driver()
    machine.wheels("13.5")
    assert list(problems(examine(machine, before=""))) == ["error kernel-failed"]


def test_the_text_is_plain_and_survives_an_ascii_terminal(tmp_path):
    machine = Machine(tmp_path / "café")
    machine.driver(12040)
    for_another_processor(machine.wheels("13.5") / "lib/libnvrtc.so.13")
    write(machine.root / "file")
    done = machine.run(DOCTOR, check=False, PYTHONIOENCODING="ascii", CUDA_HOME=machine.root / "file")
    assert (done.returncode, done.stderr) == (1, "")
    for fact in (
        "supports CUDA 12.4",
        "0: G, sm_90, 5.0 GiB",
        "built for ppc64le",
        '`pip install "cupola[cu13]"`',
    ):
        assert fact in done.stdout
    assert "\x1b" not in done.stdout and done.stdout.endswith("Kernels can't run on a GPU.\n")


def test_it_says_whose_modules_the_cuda_names_are(machine):
    assert examine(machine)["cuda_names"] == {"served_by": None, "through": None, "upstream": {}}
    write(machine.site / "cuda_core-0.7.0.dist-info/METADATA", b"Name: cuda-core\nVersion: 0.7.0\n")
    assert "cuda.*     NVIDIA's cuda-core 0.7.0;" in machine.run(DOCTOR, check=False).stdout
    under_run = DOCTOR.replace("['doctor'", "['run', '-m', 'cupola', 'doctor'")
    assert (
        "Cupola, through `cupola run`, in place of cuda-core 0.7.0"
        in machine.run(under_run, check=False).stdout
    )


def test_the_test_kernel_runs_on_the_cpu_device():
    assert child.ask(["kernel"], driver="cpu") == {"kernel": {"ran": True}}


@pytest.mark.gpu
def test_it_succeeds_on_a_real_gpu():
    assert run_python(DOCTOR).stdout.endswith("ran on GPU 0.\n")
