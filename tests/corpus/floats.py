import math
import operator

import numpy as np

from . import exact
from .case import Subject, same, zeros
from .exact import DOUBLE, MODES, SINGLE, WHOLE, same_floats

kernels = Subject(__file__)


def sweep(form, rows, result=None):
    dtype = "f4" if form is SINGLE else "f8"
    return kernels.case(
        4, 256, lambda r: [exact.operands(r, form).astype(dtype), zeros((rows, 1024), result or dtype)]
    )


def _compare(reference, before, after):
    expected = np.array([reference(*operands) for operands in before[0].T.tolist()]).T
    for row, (actual, wanted) in enumerate(zip(after[1], expected, strict=True)):
        same_floats(actual, wanted, f"row {row}")


def _rounded(a, b, c, *how):
    sums = exact.add(a, b, *how), exact.add(a, -b, *how)
    products = exact.multiply(a, b, *how), exact.fma(a, b, c, *how)
    return [*sums, *products, exact.divide(a, b, *how), exact.divide(1.0, a, *how), exact.sqrt(a, *how)]


@sweep(SINGLE, 28)
def single_rounding(before, after):
    _compare(lambda *x: [each for mode in MODES for each in _rounded(*x, SINGLE, mode)], before, after)


@sweep(DOUBLE, 28)
def double_rounding(before, after):
    _compare(lambda *x: [each for mode in MODES for each in _rounded(*x, DOUBLE, mode)], before, after)


@sweep(SINGLE, 12)
def flush_and_saturate(before, after):
    def flush(x):
        return math.copysign(0, x) if abs(x) < 2.0**-126 else x

    def reference(a, b, c):
        flushed = map(flush, _rounded(flush(a), flush(b), flush(c), SINGLE, "rz"))
        clamped = [
            min(x, 1) if x > 0 else 0 for x in (exact.add(a, b, SINGLE), exact.fma(a, b, c, SINGLE), a)
        ]
        return [*flushed, *clamped, exact.minimum(flush(a), flush(b)), flush(a) == flush(b)]

    _compare(reference, before, after)


def _selections(a, b, c):
    wholes = [math.copysign(WHOLE[mode](a), a) if math.isfinite(a) else a for mode in MODES]
    return [exact.minimum(a, b), exact.maximum(a, b), abs(a), -a, math.copysign(b, a), *wholes]


@sweep(SINGLE, 9)
def single_selections(before, after):
    _compare(_selections, before, after)


@sweep(DOUBLE, 9)
def double_selections(before, after):
    _compare(_selections, before, after)


@sweep(SINGLE, 18, "u4")
def comparisons(before, after):
    def reference(a, b, c):
        nan = math.isnan(a) or math.isnan(b)
        tests = [getattr(operator, name)(a, b) for name in ("eq", "ne", "lt", "le", "gt", "ge")]
        classes = math.isfinite(a), math.isinf(a), math.isnan(a), 0 < abs(a) < 2.0**-126
        return [*(x for test in tests for x in (test and not nan, test or nan)), not nan, nan, *classes]

    _compare(reference, before, after)


def _near_integers(dtype):
    def make(rng):
        limits = [
            2.0**power + step for power in (0, 1, 15, 16, 31, 32, 63, 64) for step in (-1, -0.5, 0, 0.5)
        ]
        limits = np.array(limits, dtype)
        limits = np.concatenate([limits, np.nextafter(limits, dtype(0)), np.nextafter(limits, dtype(np.inf))])
        anywhere = np.ldexp(rng.uniform(-1, 1, 296), rng.integers(-2, 68, 296))
        return [
            np.concatenate([limits, -limits, exact.edges(SINGLE), anywhere]).astype(dtype),
            zeros((24, 512), "u8"),
        ]

    return make


def _to_integers(before, after):
    targets = [(np.iinfo(name), mode) for name in ("i4", "u4", "i8", "u8", "i2", "u2") for mode in MODES]
    for (limits, mode), row in zip(targets, after[1].tolist(), strict=True):
        for x, actual in zip(before[0].tolist(), row, strict=True):
            if math.isnan(x):
                wide = limits.bits == 64 or before[0].itemsize == 8
                expected = (limits.min or 1 << limits.bits - 1) if wide else 0
            else:
                expected = max(limits.min, min(WHOLE[mode](x) if math.isfinite(x) else x, limits.max))
            assert actual == expected % 2**64, f"{x} to {limits.dtype}, {mode}: got {actual:#x}"


@kernels.case(2, 256, _near_integers(np.float32))
def single_to_integers(before, after):
    _to_integers(before, after)


@kernels.case(2, 256, _near_integers(np.float64))
def double_to_integers(before, after):
    _to_integers(before, after)


def _near_ties(rng):
    ties = [
        (1 << top) + (1 << top - bits) + step
        for top, bits in ((24, 24), (30, 24), (60, 24), (63, 24), (62, 53), (63, 53))
        for step in (-1, 0, 1)
    ]
    special = [0, 1, 2**31, 2**31 - 1, 2**32 - 1, 2**63, 2**63 - 1, *ties]
    values = rng.integers(0, 2**64, 256, "u8") >> rng.integers(0, 44, 256, "u8")
    values[: 2 * len(special)] = np.array(special + [-x % 2**64 for x in special], "u8")
    return [values, zeros((24, 256), "f8")]


@kernels.case(2, 128, _near_ties)
def integers_to_floats(before, after):
    pairs = ("i4", SINGLE), ("u4", SINGLE), ("i8", SINGLE), ("u8", SINGLE), ("i8", DOUBLE), ("u8", DOUBLE)
    rows = [(before[0].astype(dtype).tolist(), form, mode) for dtype, form in pairs for mode in MODES]
    same_floats(after[1], [[exact.rounded(x, form, mode) for x in row] for row, form, mode in rows])


def _between_singles(rng):
    singles = np.concatenate([exact.edges(SINGLE), exact.operands(rng, SINGLE)[0, 576:680]])
    unit = np.minimum(np.spacing(np.abs(singles).astype("f4")).astype("f8"), 2.0**104)
    steps = np.array([0, 0.5, -0.5, -0.25, 0.5 + 2.0**-20, 0.5 - 2.0**-20, 2.0**-20, 1])
    return [
        np.where(np.isfinite(singles), singles + unit * steps[:, None], singles).ravel(),
        zeros((4, 1024), "f4"),
    ]


@kernels.case(4, 256, _between_singles)
def double_to_single(before, after):
    same_floats(after[1], [[exact.rounded(x, SINGLE, mode) for x in before[0].tolist()] for mode in MODES])


@kernels.case(
    1,
    4,
    lambda r: [
        np.array(
            [[0x7FC12345, 0xFFC00000, 0x7F812345, 0xFF800001], [2 << 29] * 4, [0x7FC54321] * 4], "u4"
        ).view("f4"),
        zeros((9, 4), "f4"),
    ],
)
def single_nan_bits(before, after):
    assert np.isnan(after[1]).all()
    same(after[1][:2].view("u4"), 0x7FFFFFFF)


def _double_nans(rng):
    nans = [0x7FF8123456789ABC, 0xFFF8000000000000, 0x7FF0123456789ABC, 0xFFF0000000000001]
    return [np.array([nans, [1 << 62] * 4, nans], "u8"), zeros((11, 4), "u8")]


@kernels.case(1, 4, _double_nans)
def double_nan_bits(before, after):
    assert np.isnan(after[1].view("f8")).all()
    same(after[1][0], before[0][0] | np.uint64(1 << 51))


@sweep(SINGLE, 8)
def rarer_modifiers(before, after):
    def reference(a, b, c):
        least = math.nan if math.isnan(a) or math.isnan(b) else exact.minimum(a, b)
        larger = exact.maximum(abs(a), abs(b)) * math.copysign(1, a) * math.copysign(1, b)
        half, bits = exact.rounded(a, exact.HALF), np.float32(a).view("i4").item()
        return [
            *(least, larger, exact.rounded(a, exact.Format(11, -126, SINGLE.largest), "rz")),
            *(0.0 if half <= 0 else half, np.clip(half, -65504, 65504), exact.rounded(a, exact.HALF, "rp")),
            *(exact.rounded(bits >> 14, exact.HALF, "rm"), exact.rounded(bits % 2**32, exact.BRAIN)),
        ]

    _compare(reference, before, after)


def _near_midpoints(rng):
    scale = 2.0 ** rng.choice([-149, -149, -100, -23, 40], 256)
    c = rng.integers(2**22, 2**24, 256) * scale * rng.choice([-1, 1], 256)
    epsilon = rng.integers(1, 9, 256) * 2.0**-23
    a, b = (1 + epsilon) * 2.0**-40, (1 - epsilon) * scale * 2.0**39
    return [np.array([a, b, c], "f4"), zeros((1, 256), "f4")]


@kernels.case(2, 128, _near_midpoints)
def fma_rounds_once(before, after):
    _compare(lambda a, b, c: [exact.fma(a, b, c, SINGLE)], before, after)
