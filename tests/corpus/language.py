import numpy as np

from .case import Subject, ints, same, zeros

kernels = Subject(__file__)
case = kernels.case

RECORD = np.dtype([("tag", "i1"), ("scale", "f8"), ("offsets", "i2", 3), ("bias", "i4")], align=True)


@case(2, 40, lambda r: [ints(r, 80, 0, 10)])
def recursion(before, after):
    same(after[0], np.array([0, 1, 1, 2, 3, 5, 8, 13, 21, 34])[before[0]])


@case(2, 48, lambda r: [ints(r, 96)])
def function_pointers(before, after):
    x = before[0]
    same(after[0], np.choose(np.arange(96) % 3, [2 * x, x * x, -x]))


@case(2, 48, lambda r: [ints(r, 96)])
def virtual_calls(before, after):
    x = before[0]
    same(after[0], np.where(x & 1, x * (x + 1) // 2, x * x))


def _record(rng):
    return [
        np.int8(-7),
        np.array([(-3, 0.3, (10, -20, 30), 1000)], RECORD)[0],
        np.uint16(60000),
        zeros(64, "f8"),
    ]


@case(2, 32, _record)
def structs_by_value(before, after):
    i, offsets = np.arange(64), np.array([10, -20, 30])
    same(after[3], 0.3 * (offsets[i % 2] - 3 * (i % 2 == i % 3) + 1000 + i + offsets[i % 3] - 7 + 60000))


@case(2, 60, lambda r: [zeros(120)])
def module_variables(before, after):
    weights, words = [[1, -2, 3, 0], [500, -600, 700, -800]], [b"alpha", b"gamma"]
    same(after[0], [weights[i % 2][i // 2 % 4] * (5, 7, 11)[i % 3] + words[i % 2][i % 5] for i in range(120)])


@case(2, 96, lambda r: [ints(r, 192), zeros(192)])
def generic_pointers(before, after):
    space = np.arange(192) % 3
    same(after[0], before[0] + (space == 0))
    same(after[1], (before[0] + 10 * space + 1) * 8 + np.array([4, 1, 2])[space])


@case(2, 77, lambda r: [ints(r, 154)])
def switch_with_fall_through(before, after):
    x = before[0]
    arms = [(x + 1) * 3, x * 3, x ^ 0x55, x, ~((x - 9) * 4), ~(x * 4), ~x, 42, np.trunc(x / 7), 42, 42]
    same(after[0], np.choose(np.arange(154) % 11, arms))


@case(2, 50, lambda r: [ints(r, 100)])
def branch_table(before, after):
    x = before[0]
    same(after[0], np.choose(np.arange(100) % 3, [(x + 1) * 2, x * 2, x]))


@case(2, 50, lambda r: [ints(r, 100)])
def jump_into_a_loop(before, after):
    for i, x in enumerate(before[0].tolist()):
        turns = i % 9
        if x & 1:
            x, turns = x ^ turns, turns - 1
        for turn in range(turns, 0, -1):
            x = (x * 3 + 1) ^ turn
        assert after[0][i] == x


@case(2, 32, lambda r: [zeros(64)])
def linked_list_on_the_heap(before, after):
    same(after[0], [sum(k * i << k - 1 for k in range(1, i % 5 + 1)) for i in range(64)])


def _narrow(rng):
    inputs = ints(rng, (128, 4), -128, 128, "i1"), ints(rng, (128, 2), 0, 65536, "u2")
    return [*inputs, zeros(128, "i8"), zeros((128, 2), "u1")]


@case(2, 64, _narrow)
def narrow_loads_and_stores(before, after):
    b, w = before[0].T.astype("i8"), before[1].T.astype("i8")
    same(after[2], b[0] * w[0] + b[1] % 256 - w[1].astype("i2") + (b[2] < b[3]))
    same(after[3].T, [(w[0] >> 3) % 256, b[3] * 5 % 256])
