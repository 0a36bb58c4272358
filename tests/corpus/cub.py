import numpy as np

from .case import Subject, ints, same, zeros

kernels = Subject(__file__)
case = kernels.case


@case(3, 160, lambda r: [ints(r, (3, 160)), zeros(3), zeros(3, "f8")])
def cub_block_reduce(before, after):
    same(after[1], before[0][:, :150].sum(1))
    same(after[2], before[0].max(1))


@case(3, 128, lambda r: [ints(r, (3, 512))])
def cub_block_scan(before, after):
    same(after[0], before[0].cumsum(1) - before[0])


@case(2, 64, lambda r: [ints(r, (2, 192), -99, 99, "f4") / np.float32(7), zeros((2, 192))])
def cub_radix_sort(before, after):
    same(after[0], np.sort(before[0]))
    same(after[1], np.argsort(before[0], kind="stable"))


@case(2, 64, lambda r: [ints(r, (2, 128), -(2**62), 2**62, "i8")])
def cub_merge_sort(before, after):
    same(after[0], np.sort(before[0])[:, ::-1])


@case(2, 64, lambda r: [ints(r, (2, 128), 0, 64, "u1"), zeros((2, 64), "u4")])
def cub_histogram(before, after):
    same(after[1], [np.bincount(row, minlength=64) for row in before[0]])


@case(
    2,
    64,
    lambda r: [ints(r, 128), ((r.random(128) < 0.2) | (np.arange(128) % 32 == 0)).astype("i4"), zeros(128)],
)
def cub_segmented_reduce(before, after):
    heads = np.flatnonzero(before[1])
    same(after[2][heads], np.add.reduceat(before[0], heads))
