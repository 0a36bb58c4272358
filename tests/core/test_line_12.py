"""Core's tests again, in processes that use CUDA 12's bindings and libraries."""

import pytest
from support import pass_on_line_12

# The corpus is left out: it takes a minute, and it tests the executor, which is the same on both lines.
PARTS = {
    "core": ["tests/core"],
    "contract": ["tests/contract", "--ignore=tests/contract/test_corpus.py"],
    "texture": ["tests/texture"],
}


@pytest.mark.parametrize("part", PARTS)
def test_the_tests_pass_on_the_12_line(line_12, part):
    pass_on_line_12(line_12, *PARTS[part])
