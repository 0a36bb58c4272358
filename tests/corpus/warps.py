import numpy as np

from .case import Subject, ints, same, zeros

kernels = Subject(__file__)
case = kernels.case

LANE = np.arange(32)


def _ballot(flags):
    return (flags.astype(np.int64) << LANE).sum(axis=-1)


def _across(per_row, width=32):
    return np.repeat(per_row[:, None], width, axis=1)


def _mixed_rows(rng, shape):
    rows = ints(rng, shape, 0, 4)
    rows[0], rows[1], rows[2] = 0, 3, rows[2] + 1
    return rows


@case(2, 64, lambda r: [ints(r, (4, 32)), zeros((3, 4, 4, 32))])
def shuffle_modes(before, after):
    x = before[0]
    for width, out in zip((32, 8, 2), after[1], strict=True):
        first, place = LANE // width * width, LANE % width
        same(out[0], np.take_along_axis(x, first + x % width, axis=1))
        same(out[1], x[:, np.where(place >= 3, LANE - 3, LANE)])
        same(out[2], x[:, np.where(place + 1 < width, LANE + 1, LANE)])
        same(out[3], x[:, np.where(first + width > LANE ^ 5, LANE ^ 5, LANE)])


@case(3, 64, lambda r: [r.normal(size=(6, 32))])
def butterfly_sum_of_doubles(before, after):
    x = before[0]
    for gap in (16, 8, 4, 2, 1):
        x = x + x[:, LANE ^ gap]
    same(after[0], x)


@case(3, 384, lambda r: [ints(r, (3, 384))])
def block_scan_by_shuffles(before, after):
    same(after[0], before[0].cumsum(axis=1))


@case(2, 96, lambda r: [_mixed_rows(r, (6, 32)), zeros((8, 6, 32), "u4")])
def votes_and_matches(before, after):
    x = before[0]
    peers, alike = _ballot(x[:, :, None] == x[:, None, :]), _across((x == x[:, :1]).all(1))
    votes = map(_across, (_ballot(x & 1), x.all(1), x.any(1), x.all(1) | ~x.any(1)))
    same(after[1], [*votes, peers, peers, alike * np.int64(2**32 - 1), alike])


@case(2, 64, lambda r: [ints(r, (4, 32)), zeros((6, 4, 32))])
def reductions_among_peers(before, after):
    for (warp, lane), value in np.ndenumerate(before[0]):
        peers = before[0][warp][before[0][warp] & 3 == value & 3]
        logic = [f.reduce(peers) for f in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)]
        same(after[1][:, warp, lane], [peers.sum(), peers.min(), peers[peers.view("u4").argmax()], *logic])


@case(2, 64, lambda r: [ints(r, (2, 64, 4)), zeros((2, 64, 4))])
def asynchronous_copy(before, after):
    same(after[1][:, ::-1], before[0] * (np.arange(4) < np.arange(64)[:, None] % 5))


@case(2, 128, lambda r: [ints(r, (8, 32)), zeros((8, 32))])
def compaction_by_ballot(before, after):
    for row, out in zip(before[0], after[1], strict=True):
        kept = row[row > 0]
        same(out, np.pad(kept + kept[0], (0, 32 - len(kept))))


@case(2, 64, lambda r: [ints(r, 128), zeros((2, 128))])
def shuffle_across_branches(before, after):
    same(after[1][0, 1::2], 2 * before[0][::2])
    same(after[1][1, ::2], before[0][1::2])


@case(2, 96, lambda r: [ints(r, (6, 32)), zeros((6, 32))])
def syncwarp_after_uneven_loops(before, after):
    for warp, lane in np.ndindex(6, 32):
        seen = before[0][warp, lane:0:-1]
        same(after[1][warp, 31 - lane], seen[(seen >= 0) & (np.cumsum(seen < -900) == 0)].sum())


@case(2, 45, lambda r: [zeros((2, 2, 45), "u4")])
def partial_last_warp(before, after):
    same(after[0], [[[2**32 - 1] * 32 + [0x1FFF] * 13] * 2, [[12] * 32 + [44] * 13] * 2])


@case(5, 100, lambda r: [_mixed_rows(r, (5, 100)), zeros((3, 5, 100))])
def barrier_reductions(before, after):
    x = before[0]
    same(after[1], [_across(each, 100) for each in (np.count_nonzero(x, 1), x.all(1), x.any(1))])


@case(3, 160, lambda r: [ints(r, (3, 160))])
def barrier_after_warps_exit(before, after):
    same(after[0], np.hstack([before[0][:, 63::-1], before[0][:, 64:]]))


@case(3, 64, lambda r: [ints(r, (3, 6, 32)), zeros((3, 32))])
def producer_and_consumer(before, after):
    same(after[1], sum(before[0][:, round_, ::-1] * 2 ** (5 - round_) for round_ in range(6)))


@case(2, 96, lambda r: [zeros(6)])
def one_elected_lane(before, after):
    same(after[0], 1)
