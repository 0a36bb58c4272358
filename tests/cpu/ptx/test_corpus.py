import pytest
from corpus import CASES
from corpus.runner import run_case

# Those with control flow and memory to rearrange, and no headers, which are slow to compile.
PLAIN = [case for case in CASES if "#include" not in case.source and "PUT(" not in case.source]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_kernel_gives_its_reference_answer(case):
    case.check(*run_case(case))


@pytest.mark.parametrize("options", [("-G",), ("-lineinfo", "-arch=compute_80")], ids=" ".join)
@pytest.mark.parametrize("case", PLAIN, ids=lambda case: case.name)
def test_kernel_gives_the_same_answer_when_built_another_way(case, options):
    case.check(*run_case(case, options))
