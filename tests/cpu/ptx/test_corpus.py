import pytest
from corpus import CASES
from corpus.runner import run_case

# Kernels with no headers compile quickly enough to be built several ways.
PLAIN = [case for case in CASES if "#include" not in case.source and "SWEEP" not in case.source]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_kernel_gives_its_reference_answer(case):
    case.check(*run_case(case))


@pytest.mark.parametrize("options", [("-G",), ("-lineinfo", "-arch=compute_80")], ids=" ".join)
@pytest.mark.parametrize("case", [case for case in PLAIN if not case.tolerance], ids=lambda case: case.name)
def test_kernel_gives_the_same_answer_when_built_another_way(case, options):
    case.check(*run_case(case, options))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_check_rejects_a_kernel_that_did_nothing(case):
    with pytest.raises(AssertionError):
        case.check(case.arguments(), case.arguments())
