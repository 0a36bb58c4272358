"""Correctly rounded arithmetic in every rounding mode, built from float64 operations that round to nearest.

The modes are PTX's: rn (nearest even), rna (nearest, ties away), rz (toward zero), rm (down) and rp (up).
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from .syntax import Array

TO_INTEGER: dict[str, Callable[[Array], Array]] = {
    "rn": np.rint,
    "rna": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),  # exact for the small values it is given
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
}


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what the rounding lost (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded product, and exactly what the rounding lost, barring overflow and underflow (Dekker)."""

    def halves(x: Array) -> tuple[Array, Array]:
        scaled = x * (2.0**27 + 1)
        high = scaled - (scaled - x)
        return high, x - high

    (a1, a2), (b1, b2) = halves(a), halves(b)
    product = a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def to_odd(nearest: Array, error: Array) -> Array:
    """If `nearest` is inexact, whichever neighbour of the true value has its last bit set.

    Rounding that to a shorter format gives what rounding the true value would, in any mode.
    """
    inexact = np.abs(error) > 0  # not for NaN, which is the error of an infinite sum
    overshot = inexact & ((error < 0) != (nearest < 0))
    odd: Array = ((nearest.view(np.int64) - overshot) | inexact).view(np.float64)
    return odd


def sum_for_narrowing(a: Array, b: Array, mode: str) -> Array:
    # Negating twice changes only a zero sum, which is -0 when rounding down.
    return -to_odd(*two_sum(-a, -b)) if mode == "rm" else to_odd(*two_sum(a, b))


def redirect(nearest: Array, error: Array, mode: str) -> Array:
    """Round another way, given the nearest value and the sign of (true value - nearest)."""
    if mode == "rn":
        return nearest
    if mode == "rz":
        return np.where(np.sign(error) * np.sign(nearest) < 0, np.nextafter(nearest, 0.0), nearest)
    direction = 1.0 if mode == "rp" else -1.0
    return np.where(error * direction > 0, np.nextafter(nearest, direction * np.inf), nearest)


def narrow(x: Array, precision: int, tiniest: int, largest: float, mode: str) -> Array:
    """Round to `precision` bits and to a multiple of 2**`tiniest`, overflowing past `largest`."""
    exponent = np.maximum(np.frexp(x)[1] - precision, tiniest)
    rounded = np.ldexp(TO_INTEGER[mode](np.ldexp(x, -exponent)), exponent)
    high = largest if mode in ("rz", "rm") else np.inf
    low = -largest if mode in ("rz", "rp") else -np.inf
    rounded = np.where(rounded > largest, high, np.where(rounded < -largest, low, rounded))
    return np.where(np.isinf(x), x, rounded)


def integer_parts(x: Array) -> tuple[Array, Array]:
    """An integer as the nearest float64 and the error."""
    if x.itemsize < 8:
        return x.astype(np.float64), np.zeros(1)
    return two_sum((x >> 32).astype(np.float64) * 2.0**32, (x & 0xFFFFFFFF).astype(np.float64))


def fma32(a: Array, b: Array, c: Array) -> Array:
    """The commonest instruction of all: a * b + c on float32, rounded once, to nearest."""
    product = np.multiply(a, b, dtype=np.float64)  # exact
    total = product + c
    result: Array = total.astype(np.float32)
    # Rounding twice can only go wrong from a midpoint of two float32s. Those of subnormals lie elsewhere.
    midway = total.view(np.uint64).astype(np.uint32) << 3 == 1 << 31
    doubtful = np.flatnonzero(midway | (np.abs(result) <= 2.0**-126) & (total != 0))
    if len(doubtful):
        x, y = (each if len(each) == 1 else each[doubtful] for each in (product, c))
        result[doubtful] = to_odd(*two_sum(x, y.astype(np.float64)))
    return result


def _moderate(x: Array) -> Array:
    magnitude = np.abs(x)
    moderate: Array = (magnitude < 2.0**450) & ((magnitude > 2.0**-450) | (x == 0))
    return moderate


def _exactly(true: Fraction) -> tuple[float, int]:
    """The nearest float64, and the sign of its error."""
    try:
        nearest = float(true)
    except OverflowError:
        return (math.inf, -1) if true > 0 else (-math.inf, 1)
    return nearest, (true > nearest) - (true < nearest)


def fma64(a: Array, b: Array, c: Array, mode: str) -> Array:
    """a * b + c with one rounding (Boldo and Melquiond, "Emulation of a FMA and correctly rounded sums")."""
    if mode == "rm":
        return -fma64(-a, b, -c, "rp")
    a, b, c = np.broadcast_arrays(a, b, c)
    product, product_error = _two_product(a, b)
    high, low = two_sum(c, product)
    rest = to_odd(*two_sum(low, product_error))
    nearest, error = two_sum(high, rest)
    nearest = np.where(rest == 0, high, nearest)  # keeps the sign of a zero
    extreme = ~(_moderate(a) & _moderate(b) & (np.abs(c) < 2.0**1000))
    if extreme.any():
        finite = np.isfinite(a) & np.isfinite(b)
        nearest[extreme] = np.where(finite & ~np.isfinite(c), c, product + c)[extreme]
        error[extreme] = 0
        for i in np.flatnonzero(extreme & finite & np.isfinite(c) & (a != 0) & (b != 0)):
            nearest[i], error[i] = _exactly(Fraction(a[i]) * Fraction(b[i]) + Fraction(c[i]))
    return redirect(nearest, error, mode)


def divide64(a: Array, b: Array, mode: str) -> Array:
    quotient: Array = a / b
    if mode == "rn":
        return quotient
    # Scaled to near 1, where the remainder can neither overflow nor underflow.
    (top, up), (bottom, down) = np.frexp(a), np.frexp(b)
    error = fma64(-np.ldexp(quotient, down - up), bottom, top, "rn") * bottom
    return redirect(quotient, np.where(np.isfinite(a) & np.isfinite(b) & (b != 0), error, 0), mode)


def sqrt64(a: Array, mode: str) -> Array:
    root: Array = np.sqrt(a)
    if mode == "rn":
        return root
    fraction, exponent = np.frexp(root)
    return redirect(root, fma64(-fraction, fraction, np.ldexp(a, -2 * exponent), "rn"), mode)
