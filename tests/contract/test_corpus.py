"""Each kernel of the corpus, launched through core, against its reference and against the other device."""

import numpy as np
import pytest
from corpus import CASES
from corpus.compiler import compile_case
from corpus.runner import run_case
from support import download, upload

from cupola.core import LaunchConfig, launch

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def run_through_core(case, stream):
    kernel = compile_case(case.source, case.options, f"sm_{stream.device.arch}").get_kernel(case.kernel)
    config = LaunchConfig(case.grid, None, case.block, case.shared, is_cooperative=case.cooperative)
    before = case.arguments()
    given = [upload(stream, each) if isinstance(each, np.ndarray) else each for each in before]
    launch(stream, config, kernel, *given)
    return before, [
        download(stream, after, each.dtype).reshape(each.shape) if isinstance(each, np.ndarray) else each
        for each, after in zip(before, given, strict=True)
    ]


@each_case
def test_the_result_is_right(case, stream):
    case.check(*run_through_core(case, stream))


@pytest.mark.gpu
@each_case
def test_the_cpu_device_gives_the_result_of_the_gpu(case, stream):
    for position, (gpu, cpu) in enumerate(
        zip(run_through_core(case, stream)[1], run_case(case)[1], strict=True)
    ):
        if case.tolerance and gpu.dtype.kind == "f":
            with np.errstate(all="ignore"):
                np.testing.assert_allclose(cpu, gpu, *case.tolerance, err_msg=f"argument {position}")
        elif isinstance(gpu, np.ndarray):
            bits = f"u{gpu.itemsize}" if gpu.itemsize in (2, 4, 8) else "u1"
            np.testing.assert_array_equal(cpu.view(bits), gpu.view(bits), err_msg=f"argument {position}")
