"""Closing in any order, while the device is still at work."""

import pytest
from support import SCRIBBLING, run_python

RUN = "import runpy; runpy.run_module('threads.in_flight', run_name='__main__')"
# These never make the host wait, so that much is queued at once.
QUEUED = ["default", "pool", "shared", "events", "callback", "graph", "allocating"]


@pytest.mark.gpu
@pytest.mark.parametrize(("rounds", "kinds"), [(40, []), (150, QUEUED)], ids=["everything", "queued"])
def test_nothing_crashes_and_each_kernel_still_finds_its_own_memory(rounds, kinds):
    assert run_python(RUN, 1, rounds, *kinds, **SCRIBBLING).stdout == "right\n"
