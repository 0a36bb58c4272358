import numpy as np

from .case import Subject, ints, same, zeros

kernels = Subject(__file__)
case = kernels.case


@case(2, 128, lambda r: [ints(r, 256), zeros((4, 256))])
def tile_reductions_and_scans(before, after):
    warps, eights = before[0].reshape(-1, 32), before[0].reshape(-1, 8)
    scans = eights.cumsum(1).ravel(), (warps.cumsum(1) - warps).ravel()
    same(after[1], [warps.sum(1).repeat(32), eights.max(1).repeat(8), *scans])


@case(2, 64, lambda r: [ints(r, (4, 32)), zeros((4, 4, 32))])
def partition_by_label(before, after):
    for (warp, lane), value in np.ndenumerate(before[0]):
        alike = before[0][warp] & 3 == value & 3
        peers, rank = before[0][warp][alike], alike[:lane].sum()
        same(after[1][:, warp, lane], [len(peers), rank, peers[-1], peers[: rank + 1].sum()])


@case(4, 128, lambda r: [ints(r, 512), zeros(1), zeros(512)])
def aggregated_increment(before, after):
    count = (before[0] >= 0).sum()
    same(after[1], count)
    same(after[2], np.arange(512) < count)


@case(3, 256, lambda r: [ints(r, (6, 128)), zeros(768)])
def tile_of_several_warps(before, after):
    same(after[1], before[0].sum(1).repeat(128))


@case(80, 256, lambda r: [ints(r, 20480), zeros(20480)], cooperative=True)
def grid_sync(before, after):
    data = before[0]
    for round_ in range(3):
        data = np.roll(data[::-1] + round_, -1000) * 2
    same(after[0], data)
