"""IEEE 754 from its definition, in exact fractions, and inputs that probe its corners."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

MODES = ("rn", "rz", "rm", "rp")


class Format(NamedTuple):
    precision: int
    least: int  # the exponent of the smallest normal number
    largest: float


DOUBLE = Format(53, -1022, float(np.finfo(np.float64).max))
SINGLE = Format(24, -126, float(np.finfo(np.float32).max))
HALF = Format(11, -14, 65504.0)
BRAIN = Format(8, -126, 255 * 2.0**120)
E4M3 = Format(4, -6, 448.0)
E5M2 = Format(3, -14, 57344.0)

WHOLE = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}


def rounded(value, form, mode="rn"):
    if not value or (isinstance(value, float) and not math.isfinite(value)):
        return float(value)
    value = Fraction(value)
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, form.least) - form.precision + 1)
    magnitude = abs(WHOLE[mode](value / unit) * unit)
    if magnitude > form.largest:
        magnitude = math.inf if mode in ("rn", "rp" if value > 0 else "rm") else form.largest
    return float(magnitude) if value > 0 else -float(magnitude)


def fma(a, b, c, form, mode="rn"):
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    if total := Fraction(a) * Fraction(b) + Fraction(c):
        return rounded(total, form, mode)
    if math.copysign(1, a * b) == math.copysign(1, c):
        return c
    return -0.0 if mode == "rm" else 0.0


def add(a, b, form, mode="rn"):
    return fma(a, 1.0, b, form, mode)


def multiply(a, b, form, mode="rn"):
    ordinary = a and b and math.isfinite(a) and math.isfinite(b)
    return rounded(Fraction(a) * Fraction(b), form, mode) if ordinary else a * b


def divide(a, b, form, mode="rn"):
    ordinary = a and b and math.isfinite(a) and math.isfinite(b)
    return rounded(Fraction(a) / Fraction(b), form, mode) if ordinary else float(np.float64(a) / b)


def sqrt(a, form, mode="rn"):
    if not 0 < a < math.inf:
        return float(np.sqrt(a))
    scaled = int(Fraction(a) * 4**640)
    root = math.isqrt(scaled)
    return rounded(Fraction(2 * root + (root * root != scaled), 2**641), form, mode)


def minimum(a, b):
    numbers = [x for x in (a, b) if not math.isnan(x)]
    return min(numbers, key=lambda x: (x, math.copysign(1, x)), default=math.nan)


def maximum(a, b):
    return -minimum(-a, -b)


def same_floats(actual, expected, label=""):
    """Equal in value and in the sign of zero. Any NaN matches any other."""
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    np.testing.assert_array_equal(actual, expected, err_msg=label)
    np.testing.assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]), label)


def edges(form):
    """24 values."""
    tiny, epsilon = 2.0**form.least, 2.0 ** (1 - form.precision)
    positive = [0.0, tiny * epsilon, tiny * (1 - epsilon), tiny, 0.5, 1.0, 1 + epsilon, 1 - epsilon / 2, 3.0]
    positive += [form.largest, math.inf]
    return [*positive, *(-x for x in positive), epsilon / 2, math.nan]


def operands(rng, form, count=1024):
    """Three float64 rows: every pair of edges, then values of any size, of like size, and that cancel."""

    def draw(size, low, high):
        values = np.ldexp(rng.uniform(-1, 1, size), rng.integers(low, high, size))
        return [rounded(x, form) for x in values.tolist()]

    special = edges(form)
    share = (count - len(special) ** 2) // 3
    wide, rest = (form.least - form.precision, 1 - form.least), count - len(special) ** 2 - share
    a = [x for x in special for _ in special] + draw(share, *wide) + draw(rest, -4, 4)
    b = special * len(special) + draw(share, *wide) + draw(rest, -4, 4)
    c = rng.choice(special, len(special) ** 2).tolist() + draw(share, *wide) + draw(rest - share, -4, 4)
    c += [-multiply(x, y, form) for x, y in zip(a[-share:], b[-share:], strict=True)]
    return np.array([a, b, c])
