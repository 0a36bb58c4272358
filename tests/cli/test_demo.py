import os

from support import run_python

from cupola.pathfinder._gpu import why_no_gpu

DEMO = "import sys; from cupola.cli import main; sys.exit(main(['demo']))"


def test_the_demo_says_which_device_and_checks_three_kernels():
    output = run_python(DEMO, CUPOLA_DRIVER=None).stdout
    assert output.count("matches NumPy") == 3
    assert (
        ("Cupola CPU device" in output) == ("Using the CPU device, because" in output) == bool(why_no_gpu())
    )


def test_a_wrong_result_fails_the_demo():
    code = "import numpy; numpy.allclose = lambda *a, **k: False\n" + DEMO
    done = run_python(code, check=False)
    assert (done.returncode, done.stdout.count("DIFFERS")) == (1, 3)


def test_asking_for_a_missing_gpu_gives_one_line():
    done = run_python(DEMO, check=False, CUPOLA_DRIVER="gpu", CUDA_VISIBLE_DEVICES="-1")
    assert (done.returncode, done.stderr.count(os.linesep)) == (1, 1) and done.stderr.startswith(
        "cupola demo: "
    )
