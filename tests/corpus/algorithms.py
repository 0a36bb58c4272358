import zlib

import numpy as np

from .case import Subject, ints, same, zeros

kernels = Subject(__file__)
case = kernels.case


@case(157, 256, lambda r: [np.int32(40000), np.float32(1.7), *r.uniform(1, 2, (2, 40000)).astype("f4")])
def saxpy(before, after):
    _, a, x, y = before
    same(after[3], (x.astype("f8") * float(a) + y).astype("f4"))  # exact in float64 for values of one size


@case(3, 96, lambda r: [np.int32(1000), ints(r, (1000, 4)), zeros((1000, 4))])
def grid_stride_vectors(before, after):
    x, y, z, w = before[1].T
    same(after[2].T, [w, x + y, z * 3, -x])


@case((4, 3, 2), (5, 3, 7), lambda r: [zeros((2, 3, 4, 7, 3, 5, 6))])
def coordinates(before, after):
    same(after[0], np.moveaxis(np.indices((2, 3, 4, 7, 3, 5)), 0, -1))


@case(20, 1024, lambda r: [ints(r, (20, 1024)), zeros(20)], shared=4096)
def tree_reduction(before, after):
    same(after[1], before[0].sum(axis=1))


@case(5, 200, lambda r: [ints(r, (5, 200))])
def hillis_steele_scan(before, after):
    same(after[0], before[0].cumsum(axis=1))


@case(3, 128, lambda r: [ints(r, (3, 256), -(2**50), 2**50, np.int64)])
def blelloch_scan(before, after):
    same(after[0], before[0].cumsum(axis=1) - before[0])


@case(4, 512, lambda r: [r.normal(size=(4, 512)).astype("f4")])
def bitonic_sort(before, after):
    same(after[0], np.sort(before[0]))


@case(6, 32, lambda r: [ints(r, (6, 64), dtype=np.int16)])
def odd_even_sort(before, after):
    same(after[0], np.sort(before[0]))


@case(2, 50, lambda r: [ints(r, (100, 20))])
def insertion_sort_in_local_memory(before, after):
    same(after[0], np.sort(before[0]))


@case(4, 128, lambda r: [np.sort(ints(r, 777)), np.int32(777), ints(r, 512, -1100, 1100), zeros(512)])
def binary_search(before, after):
    same(after[3], np.searchsorted(before[0], before[2]))


@case(8, 128, lambda r: [np.int32(1000), ints(r, 1000), zeros(1000)])
def stencil_with_halo(before, after):
    same(after[2], np.correlate(before[1], np.arange(1, 8), "same"))


@case((4, 5), (16, 8), lambda r: [np.int32(37), np.int32(61), r.normal(size=(37, 61)), zeros((37, 61), "f8")])
def jacobi_step(before, after):
    u = before[2]
    same(after[3], np.pad((u[1:-1, :-2] + u[1:-1, 2:] + u[:-2, 1:-1] + u[2:, 1:-1]) / 4, 1))


@case((3, 6), (16, 8), lambda r: [ints(r, (48, 48), 0, 2, np.uint8), zeros((48, 48), np.uint8)])
def game_of_life(before, after):
    cells = before[0]
    around = sum(np.roll(cells, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y)
    same(after[1], (around == 3) | (around == 2) & (cells == 1))


@case(
    (5, 3), (16, 16), lambda r: [np.int32(41), np.int32(70), r.random((41, 70), "f4"), zeros((70, 41), "f4")]
)
def transpose(before, after):
    same(after[3], before[2].T)


@case((3, 3), (16, 16), lambda r: [np.int32(48), *ints(r, (3, 48, 48), -100, 100, np.float32)])
def tiled_matrix_product(before, after):
    same(after[3], before[1].astype(int) @ before[2].astype(int))


def _sparse(rng):
    starts = np.concatenate(([0], ints(rng, 192, 0, 30).cumsum())).astype(np.int32)
    return [starts, ints(rng, starts[-1], 0, 99), ints(rng, starts[-1]), ints(rng, 99), zeros(192)]


@case(3, 64, _sparse)
def sparse_product(before, after):
    starts, columns, values, x, _ = before
    same(after[4], [row.sum() for row in np.split(values * x[columns], starts[1:-1])])


@case(4, 100, lambda r: [zeros(400)])
def collatz(before, after):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    same(after[0], [steps(n) for n in range(1, 401)])


@case(2, 33, lambda r: [ints(r, 66, 0, 256, np.uint8), zeros(66, np.uint32)])
def crc32(before, after):
    same(after[1], [zlib.crc32(before[0][:n].tobytes()) for n in range(66)])
