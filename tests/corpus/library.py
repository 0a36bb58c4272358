import numpy as np

from .case import Subject, ints, same, zeros

kernels = Subject(__file__)
case = kernels.case


@case(2, 50, lambda r: [ints(r, (50, 2)), zeros(1), zeros(2, "i2"), zeros(4, "u1")])
def atomic_references(before, after):
    same(after[1], -before[0].sum())
    same(after[2], before[0].max(0))
    same(after[3], 25)


@case(3, 80, lambda r: [ints(r, (3, 80))])
def arrive_then_wait(before, after):
    x = before[0]
    for _ in range(3):
        x = 2 * x + np.roll(x, -33, axis=1)
    same(after[0], x)


@case(2, 64, lambda r: [ints(r, (2, 64, 4)), zeros((2, 64))])
def copy_bound_to_a_barrier(before, after):
    thread = np.arange(64)
    same(after[1], before[0][:, 63 - thread, thread % 4])


@case(2, 64, lambda r: [ints(r, (128, 2)), zeros(128)])
def pipelined_copies(before, after):
    same(after[1], before[0] @ [3, 1])
