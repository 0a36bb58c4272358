"""Nearly everything is made or imported on first use, which any thread may be the one to cause."""

import sys
import sysconfig
import types

import pytest
from support import run_python

from cupola.bindings._front import in_front_of

from .tools import EFFORT, in_step

PROGRAM = "import faulthandler; faulthandler.dump_traceback_later(200, exit=True); import threads.first_use"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free-threaded Python")
def test_importing_every_module_leaves_the_gil_off():
    run_python(PROGRAM, "imports", PYTHON_GIL=None)
    assert not sys._is_gil_enabled()


def test_threads_get_the_same_functions_enums_structs_and_classes():
    run_python(PROGRAM, "names")


def test_threads_can_all_be_the_first_to_allocate_compile_load_and_launch():
    run_python(PROGRAM, "work")


def test_a_modules_front_never_keeps_a_value_that_was_replaced():
    front = in_front_of(types.ModuleType("behind"), ["name"])
    front.name = -1

    def work(turn, index):
        if turn % 2:
            return front.name
        if index == 0:
            front.name = turn
        elif index == 1:
            vars(front)  # which empties the front
        return front.name

    for turn, seen in enumerate(in_step(20 * EFFORT, work)):
        assert set(seen) <= ({turn - 1} if turn % 2 else {max(turn - 2, -1), turn})
