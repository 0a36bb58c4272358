"""Floating-point formats: from a register's contents to float64, which holds them all exactly, and back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .rounding import narrow
from .syntax import Array

_NAN32 = np.array([0x7FFFFFFF], np.uint32).view(np.float32)


@dataclass(frozen=True)
class Format:
    precision: int
    least_exponent: int  # of a normal number
    largest: float
    widen: Callable[[Array], Array]
    store: Callable[[Array], Array]  # of a value that the format holds exactly, or a NaN

    def round(self, x: Array, mode: str) -> Array:
        """The nearby value that the format holds, still as float64."""
        if self.precision == 53:
            return x
        if self.precision == 24 and mode == "rn":
            return x.astype(np.float32).astype(np.float64)
        return narrow(x, self.precision, self.least_exponent - self.precision + 1, self.largest, mode)

    def flush(self, x: Array) -> Array:
        return np.where(np.abs(x) < 2.0**self.least_exponent, x * 0, x)


def canonical(x: Array) -> Array:
    """A GPU gives one NaN from float32 arithmetic, whatever went in."""
    nan = np.isnan(x)
    return np.where(nan, _NAN32, x) if nan.any() else x


def saturate(x: Array) -> Array:
    return np.where(x > 0, np.minimum(x, 1), 0.0)


def _widen_half(bits: Array) -> Array:
    return bits.view(np.float16).astype(np.float64)


def _widen_brain(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32).astype(np.float64)


def _store_single(x: Array) -> Array:
    return canonical(x.astype(np.float32))


def _store_half(x: Array) -> Array:
    return np.where(np.isnan(x), np.uint16(0x7FFF), x.astype(np.float16).view(np.uint16))


def _widen_e4m3(bits: Array) -> Array:
    # Moved into a half's fields, the value is too small by the difference of the biases.
    moved = (bits.astype(np.uint16) & 0x80) << 8 | (bits.astype(np.uint16) & 0x7F) << 7
    return np.where(bits & 0x7F == 0x7F, np.nan, _widen_half(moved) * 256)


def _store_e4m3(x: Array) -> Array:
    half = _store_half(x / 256)
    return (half >> 8 & 0x80 | half >> 7 & 0x7F).astype(np.uint8)


FORMATS = {
    "f64": Format(53, -1022, float(np.finfo(np.float64).max), lambda x: x, lambda x: x),
    "f32": Format(24, -126, (2 - 2.0**-23) * 2.0**127, lambda x: x.astype(np.float64), _store_single),
    "f16": Format(11, -14, 65504.0, _widen_half, _store_half),
    "bf16": Format(
        8,
        -126,
        (2 - 2.0**-7) * 2.0**127,
        _widen_brain,
        lambda x: (_store_single(x).view(np.uint32) >> 16).astype(np.uint16),
    ),
    "tf32": Format(
        11,
        -126,
        (2 - 2.0**-10) * 2.0**127,
        lambda bits: bits.view(np.float32).astype(np.float64),
        lambda x: _store_single(x).view(np.uint32) & 0xFFFFE000,
    ),
    "e4m3": Format(4, -6, 448.0, _widen_e4m3, _store_e4m3),
    "e5m2": Format(
        3,
        -14,
        57344.0,
        lambda bits: _widen_half(bits.astype(np.uint16) << 8),
        lambda x: (_store_half(x) >> 8).astype(np.uint8),
    ),
}


def format_of(type_: str) -> Format:
    return FORMATS[type_.removesuffix("x2")]


def halves(packed: Array) -> tuple[Array, Array]:
    """The low and the high half of each unsigned integer."""
    half = f"u{packed.itemsize // 2}"
    return packed.astype(half), (packed >> 4 * packed.itemsize).astype(half)


def joined(low: Array, high: Array) -> Array:
    whole = f"u{2 * low.itemsize}"
    packed: Array = low.astype(whole) | high.astype(whole) << 8 * low.itemsize
    return packed


def on_each_half(function: Callable[..., Array], type_: str) -> Callable[..., Array]:
    """`function` itself, or for a packed type such as f16x2, applied to both halves."""
    if not type_.endswith("x2"):
        return function
    return lambda *packed: joined(*(function(*half) for half in zip(*map(halves, packed), strict=True)))
