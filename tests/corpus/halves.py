import numpy as np

from . import exact
from .case import Subject, ints, same, zeros
from .exact import BRAIN, E4M3, E5M2, HALF, MODES, SINGLE, same_floats

kernels = Subject(__file__)
case = kernels.case


def _bits(values, form):
    return (
        values.astype("f2").view("u2")
        if form is HALF
        else (values.astype("f4").view("u4") >> 16).astype("u2")
    )


def _values(bits, form):
    return (bits.view("f2") if form is HALF else (bits.astype("u4") << 16).view("f4")).astype("f8")


def _arithmetic(name, form, blocks):
    def reference(a, b, c):
        rounded = exact.add(a, b, form), exact.add(a, -b, form), exact.multiply(a, b, form)
        selections = exact.minimum(a, b), exact.maximum(a, b), -a, abs(a)
        return [*rounded, exact.fma(a, b, c, form), *selections, a < b, not a < b]

    def check(before, after):
        same_floats(_values(after[1], form).T, [reference(*x) for x in _values(before[0], form).T.tolist()])

    check.__name__ = name
    case(blocks, 256, lambda r: [_bits(exact.operands(r, form), form), zeros((10, 1024), "u2")])(check)


_arithmetic("half_arithmetic", HALF, 4)
_arithmetic("half2_arithmetic", HALF, 2)
_arithmetic("brain_arithmetic", BRAIN, 4)
_arithmetic("brain2_arithmetic", BRAIN, 2)


def _singles(rng):
    """Many have few bits, so that they fall on ties."""
    coarse = np.ldexp(rng.integers(-4096, 4096, 488) >> rng.integers(0, 9, 488), rng.integers(-30, 8, 488))
    fine = np.ldexp(rng.uniform(-1, 1, 488), rng.integers(-28, 19, 488))
    return np.concatenate([exact.edges(SINGLE), exact.edges(HALF), coarse, fine]).astype("f4")


@case(4, 256, lambda r: [_singles(r), zeros((2, 5, 1024), "u2")])
def single_to_halves(before, after):
    for form, rows in zip((HALF, BRAIN), after[1], strict=True):
        expected = [[exact.rounded(x, form, mode) for x in before[0].tolist()] for mode in (*MODES, "rn")]
        same_floats(_values(rows, form), expected)


@case(256, 256, lambda r: [zeros((2, 65536), "f4"), zeros(65536)])
def every_half_widened(before, after):
    bits = np.arange(65536).astype("u2")
    same_floats(after[0], [_values(bits, HALF), _values(bits, BRAIN)])
    same(after[1], np.nan_to_num(np.rint(_values(bits, HALF)), posinf=2**31 - 1, neginf=-(2**31)))


@case(4, 256, lambda r: [_singles(r), zeros((2, 1024), "u2")])
def eight_bit_round_trip(before, after):
    for form, row in zip((E4M3, E5M2), after[1], strict=True):
        rounded = [exact.rounded(x, form) for x in before[0].tolist()]
        same_floats(_values(row, HALF), np.clip(rounded, -form.largest, form.largest))


@case(2, 64, lambda r: [ints(r, (32, 4), 0, 8), zeros(6, "u2"), zeros(4, "u2")])
def half_atomics(before, after):
    same(_values(after[1], HALF), [*before[0].sum(0), before[0].sum(), 128])
    same(_values(after[2], BRAIN), before[0].sum(0))


@case(2, 128, lambda r: [r.uniform(0.05, 8, 256).astype("f4"), zeros((7, 256), "f4")], tolerance=(2e-3, 1e-6))
def half_functions(before, after):
    x = before[0].astype("f2").astype("f8")
    expected = [np.exp(x), np.log(x), np.sqrt(x), 1 / x, np.sin(x), x / 3, np.exp2(x)]
    np.testing.assert_allclose(after[1], expected, rtol=2e-3, atol=1e-6)
