import math

import numpy as np

from .case import Subject, ints, same, zeros

kernels = Subject(__file__)
case = kernels.case


@case(200, 256, lambda r: [r.geometric(0.3, 51200).astype("u1"), zeros(256, "u4")])
def global_histogram(before, after):
    same(after[1], np.bincount(before[0], minlength=256))


@case(6, 256, lambda r: [np.int32(30001), r.binomial(255, 0.5, 30001).astype("u1"), zeros(256, "u8")])
def shared_histogram(before, after):
    same(after[2], np.bincount(before[1], minlength=256))


def _accumulators(rng):
    unsigned = np.repeat(np.array([2**32 - 1, 0, 0, 2**32 - 1, 0, 50, 50], "u4"), 5).reshape(7, 5)
    return [ints(rng, (200, 5), -(2**31), 2**31), zeros((3, 5)), unsigned, zeros((2, 5), "i8")]


@case(4, 250, _accumulators)
def every_integer_atomic(before, after):
    x, u = before[0], before[0].view("u4")
    bit = (1 << np.arange(1000).reshape(200, 5) % 20).astype("u4")
    same(after[1], [x.min(0), x.max(0), (-x.sum(0, dtype="i8")).astype("i4")])
    logic = [np.bitwise_xor.reduce(u), np.bitwise_and.reduce(u | ~bit), np.bitwise_or.reduce(u & bit)]
    same(after[2], [u.min(0), u.max(0), *logic, [199 % 37] * 5, [(36 - 199) % 37] * 5])
    same(after[3], np.array([x.min(0), x.max(0)], "i8") * 99999)


@case(5, 100, lambda r: [zeros(2, "u4"), zeros(500), zeros(101)])
def atomics_return_distinct_values(before, after):
    same(after[0], 500)
    same(after[1], 2)
    same(after[2], 5)


def _weights(rng):
    return [
        rng.random(8192, "f4"),
        rng.geometric(0.1, 8192).astype("i4") % 64,
        zeros(64, "f4"),
        zeros(64, "f8"),
    ]


@case(32, 256, _weights, tolerance=(1e-4, 0))
def float_atomic_sums(before, after):
    sums = np.bincount(before[1], before[0], 64)
    np.testing.assert_allclose(after[2], sums, rtol=1e-4)
    np.testing.assert_allclose(after[3], sums, rtol=1e-12)


@case(1, 32, lambda r: [*ints(r, (2, 32), 1, 2**22).view("f4"), zeros(32, "f4")])
def float_atomics_on_subnormals(before, after):
    same(after[1], 0)
    same(after[2].view("i4"), before[0].view("i4") + before[1].view("i4"))


@case(2, 140, lambda r: [ints(r, (40, 7), 0, 2**62, "u8") | np.uint64(1), np.ones(7, "u8")])
def product_by_compare_and_swap(before, after):
    assert after[1].tolist() == [math.prod(column) % 2**64 for column in before[0].T.tolist()]


@case(3, 64, lambda r: [zeros(1), zeros(1)])
def spin_lock(before, after):
    same(after, [[0], [sum(range(192))]])


@case(1, 70, lambda r: [zeros(1), zeros(1, "u4")])
def relay_within_a_block(before, after):
    same(after[1], sum(t * 31**t for t in range(70)) % 2**32)


@case(90, 256, lambda r: [ints(r, 90 * 256), zeros(90), zeros(1, "u4"), zeros(1)])
def last_block_sums(before, after):
    same(after[3], before[0].sum())


@case(40, 512, lambda r: [zeros(1), zeros(40), zeros((40, 512))])
def barrier_across_blocks(before, after):
    same(after[2].T, [np.arange(40)[::-1] * 3] * 512)


@case(2, 60, lambda r: [ints(r, (40, 3, 2), dtype="f4"), zeros((3, 2), "f4"), zeros(4, "u2")])
def vector_and_short_atomics(before, after):
    same(after[1], before[0].sum(0))
    same(after[2], 90)
