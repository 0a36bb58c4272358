"""cvt, between every pair of types."""

from collections.abc import Callable

import numpy as np

from ..decoder import Decoder
from ..formats import format_of, joined, on_each_half, saturate
from ..program import Step
from ..rounding import TO_INTEGER, integer_parts, redirect, to_odd
from ..syntax import DTYPES, Array
from .table import INTEGERS, instruction

_INTEGERS = ("u8", "s8", *INTEGERS)
_FLOATS = ("f16", "bf16", "f32", "f64")
_EIGHT_BIT = ("e4m3x2", "e5m2x2")
_MODES = ("rn", "rz", "rm", "rp")
_WHOLE_MODES = ("rni", "rzi", "rmi", "rpi")


@instruction("cvt", *_INTEGERS, *_FLOATS, "f16x2", "bf16x2", "tf32", *_EIGHT_BIT)
def _convert(op: Decoder, result: str) -> Step:
    if op.flag("pack"):
        return _pack(op, result)
    if result in ("f16x2", "bf16x2", *_EIGHT_BIT):
        return _pair(op, result)
    source = op.choice("f32") if result == "tf32" else op.choice(*_INTEGERS, *_FLOATS)
    if source in _INTEGERS:
        build = _integer_to_integer if result in _INTEGERS else _integer_to_float
    else:
        build = _float_to_integer if result in _INTEGERS else _float_to_float
    return op.compute(build(op, result, source), result, source, wider=True)


def _integer_to_integer(op: Decoder, result: str, source: str) -> Callable[[Array], Array]:
    if not op.flag("sat"):
        return lambda x: x
    target, origin = np.iinfo(DTYPES[result]), np.iinfo(DTYPES[source])
    low, high = np.array([[max(target.min, origin.min)], [min(target.max, origin.max)]], DTYPES[source])
    return lambda x: np.clip(x, low, high)


def _integer_to_float(op: Decoder, result: str, source: str) -> Callable[[Array], Array]:
    mode, form, clamp = op.choice(*_MODES), format_of(result), op.flag("sat")
    op.flag("ftz")  # no integer is subnormal

    def convert(x: Array) -> Array:
        parts = integer_parts(x)
        value = redirect(*parts, mode) if result == "f64" else form.round(to_odd(*parts), mode)
        return form.store(saturate(value) if clamp else value)

    return convert


def _float_to_integer(op: Decoder, result: str, source: str) -> Callable[[Array], Array]:
    whole, form, dtype = TO_INTEGER[op.choice(*_WHOLE_MODES)[:2]], format_of(source), DTYPES[result]
    flush = op.flag("ftz") and source == "f32"
    op.flag("sat")  # it always saturates
    limits = np.iinfo(dtype)
    largest = np.array([limits.max], dtype)
    # A NaN becomes the top bit alone if either side has 64 bits, and otherwise zero.
    from_nan = np.array([1 << limits.bits - 1 if "64" in source + result else 0], np.uint64).astype(dtype)

    def convert(x: Array) -> Array:
        value = whole(form.flush(form.widen(x)) if flush else form.widen(x))
        fitted = np.maximum(value, float(limits.min)).astype(dtype)
        return np.where(np.isnan(value), from_nan, np.where(value >= float(limits.max + 1), largest, fitted))

    return convert


def _float_to_float(op: Decoder, result: str, source: str) -> Callable[[Array], Array]:
    if (result, source) == ("f32", "bf16") and not op.modifiers:
        return lambda x: (x.astype(np.uint32) << 16).view(
            np.float32
        )  # a plain shift, so NaNs keep their bits
    if result == source and not op.modifiers:
        return lambda x: x
    target, origin = format_of(result), format_of(source)
    whole = op.option(*_WHOLE_MODES)[:2] if result == source else ""
    modes = ("rna", "rn", "rz") if result == "tf32" else _MODES
    mode = op.choice(*modes) if target.precision < origin.precision else op.option(*modes) or "rn"
    flush, clamp, rectify, finite = map(op.flag, ("ftz", "sat", "relu", "satfinite"))

    def convert(x: Array) -> Array:
        value = origin.widen(x)
        if flush and source == "f32":
            value = origin.flush(value)
        value = TO_INTEGER[whole](value) if whole else target.round(value, mode)
        if flush and result == "f32":
            value = target.flush(value)
        if finite:
            value = np.clip(value, -target.largest, target.largest)
        if rectify:
            value = np.where(value <= 0, 0.0, value)
        if clamp:
            value = saturate(value)
        if "f64" in (source, result):
            return _keeping_nans(value, result)
        return target.store(value)

    return convert


def _keeping_nans(value: Array, result: str) -> Array:
    """To or from float64, a NaN keeps its sign and the top of its payload, and is made quiet."""
    stored, nan = format_of(result).store(value), np.isnan(value)
    if not nan.any():
        return stored
    width, fraction = 8 * stored.itemsize, format_of(result).precision - 1
    bits = value.view(np.uint64)
    quiet = (1 << width - 1) - (1 << fraction - 1)
    moved = bits >> 63 << width - 1 | (bits & (1 << 52) - 1) >> 52 - fraction | np.uint64(quiet)
    return np.where(nan, moved.astype(f"u{stored.itemsize}").view(stored.dtype), stored)


def _pair(op: Decoder, result: str) -> Step:
    source = op.choice("f32", *{"f16x2": _EIGHT_BIT, "bf16x2": ()}.get(result, ("f16x2",)))
    if result in _EIGHT_BIT and "satfinite" not in op.modifiers:
        raise op.malformed("it needs .satfinite")
    convert = _float_to_float(op, result, source)
    if source == "f32":
        return op.compute(lambda high, low: joined(convert(low), convert(high)), result, source, source)
    return op.compute(on_each_half(convert, source), result, source)


def _pack(op: Decoder, field: str) -> Step:
    if field not in ("u8", "s8", "u16", "s16"):
        raise op.unsupported("this type")
    op.choice("sat")
    op.choice("s32")
    limits = np.iinfo(DTYPES[field])

    def pack(high: Array, low: Array) -> Array:
        return joined(
            *(np.clip(x, limits.min, limits.max).astype(f"u{limits.bits // 8}") for x in (low, high))
        )

    if limits.bits == 16:
        return op.compute(pack, "u32", "s32", "s32")
    op.choice("b32")
    return op.compute(lambda a, b, c: c << 16 | pack(a, b), "u32", "s32", "s32", "u32")
