"""Threads that set, read and copy the fields of one struct."""

import copy
import gc
import weakref

import numpy as np

from cupola.bindings import driver, nvfatbin

from .tools import EFFORT, THREADS, in_step, race

ROUNDS = 200 * EFFORT


def attributes(number):
    """As many as `number` says, and each marked with it, so that a mixture or freed memory shows."""
    made = [driver.CUlaunchAttribute() for _ in range(1 + number % 5)]
    for each in made:
        each.value.priority = number
    return made


def is_whole(found):
    numbers = [each.value.priority for each in found]
    return 0 <= numbers[0] < THREADS and numbers == [numbers[0]] * (1 + numbers[0] % 5)


def test_each_thread_keeps_its_own_field_of_a_shared_struct():
    shared = driver.CUDA_MEMCPY3D()
    names = [name for name in shared._fields if type(getattr(shared, name)) is int and "Host" not in name]
    names = [name for name in names if not name.startswith("reserved")]

    def work(index):
        for number in range(ROUNDS):
            setattr(shared, names[index], number)
            assert getattr(shared, names[index]) == number

    race(work, len(names))
    assert len(names) > 12 and {getattr(shared, name) for name in names} == {ROUNDS - 1}


def test_a_list_field_is_always_one_threads_whole_list():
    shared = driver.CUlaunchConfig()
    shared.attrs = attributes(0)

    def work(index):
        mine = attributes(index)
        for _ in range(ROUNDS):
            shared.attrs = mine
            assert is_whole(shared.attrs) and is_whole(copy.copy(shared).attrs)

    race(work)


def test_a_struct_copied_into_another_brings_what_it_points_to():
    source, target = driver.CUDA_BATCH_MEM_OP_NODE_PARAMS_v2(), driver.CUgraphNodeParams()

    def operations(number):
        made = [driver.CUstreamBatchMemOpParams() for _ in range(1 + number)]
        for each in made:
            each.writeValue.flags = len(made)
        return made

    source.paramArray = operations(0)

    def work(index):
        mine = operations(index % 4)
        for _ in range(ROUNDS):
            source.paramArray = mine
            target.memOp = source
            found = [each.writeValue.flags for each in target.memOp.paramArray]
            assert found and found == [len(found)] * len(found)

    race(work)


def test_pointer_fields_keep_their_last_array_alive_and_no_other():
    structs = [driver.CUDA_MEMCPY3D() for _ in range(ROUNDS // 4)]  # new ones, which keep nothing yet

    def work(turn, index):
        array = np.zeros(1)
        setattr(structs[turn], "srcHost" if index % 2 else "dstHost", array)
        return array.ctypes.data, weakref.ref(array)

    given = in_step(len(structs), work)
    gc.collect()
    for struct, arrays in zip(structs, given, strict=True):
        assert {address for address, alive in arrays if alive() is not None} == {
            struct.srcHost,
            struct.dstHost,
        }


def test_of_threads_that_destroy_one_handle_all_but_one_are_refused():
    handles = [nvfatbin.create([], 0) for _ in range(ROUNDS // 4)]

    def work(turn, _):
        try:
            nvfatbin.destroy(handles[turn])
        except ValueError:
            return False
        return True

    assert {sum(done) for done in in_step(len(handles), work)} == {1}
