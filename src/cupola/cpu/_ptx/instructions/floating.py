"""Floating-point arithmetic.

Narrow formats compute in float64, rounded to odd where that is not exact, and then round once more.
An approximate instruction gives the correctly rounded result, which is within the hardware's error.
"""

from collections.abc import Callable

import numpy as np

from ..decoder import Decoder
from ..formats import canonical, format_of, on_each_half, saturate
from ..program import Step
from ..rounding import divide64, fma32, fma64, sqrt64, sum_for_narrowing
from ..syntax import Array
from .table import FLOATS, HALVES, instruction

_MODES = ("rn", "rz", "rm", "rp")
_SIGN64 = 1 << 63
_QUIET64 = np.array([1 << 51], np.uint64)
_INVALID64 = np.array([0xFFF8 << 48], np.uint64).view(np.float64)
_ONE = np.ones(1)

_APPROXIMATIONS: dict[str, Callable[[Array], Array]] = {
    "sin": np.sin,
    "cos": np.cos,
    "lg2": np.log2,
    "ex2": np.exp2,
    "tanh": np.tanh,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def with_double_nans(result: Array, *operands: Array) -> Array:
    """float64 passes a NaN operand on, made quiet. Which NaN NumPy gives depends on the processor."""
    nan = np.isnan(result)
    if not nan.any():
        return result
    chosen = _INVALID64
    for operand in operands:
        chosen = np.where(np.isnan(operand), (operand.view(np.uint64) | _QUIET64).view(np.float64), chosen)
    return np.where(nan, chosen, result)


def _rounded(op: Decoder, type_: str, function: Callable[..., Array], count: int, mode: str = "rn") -> Step:
    """The step for `function` of `count` float64 operands, with whatever .ftz, .sat or .relu asks for."""
    if type_ == "f64":
        return op.compute(lambda *x: with_double_nans(function(*x), *x), type_, *[type_] * count)
    form, flush = format_of(type_), op.flag("ftz")
    clamp = op.name in ("add", "sub", "mul", "fma", "mad") and op.flag("sat")
    rectify = op.name == "fma" and type_ in HALVES and op.flag("relu")

    def compute(*operands: Array) -> Array:
        values = [form.widen(operand) for operand in operands]
        result = form.round(function(*(map(form.flush, values) if flush else values)), mode)
        if flush:
            result = form.flush(result)
        if rectify:
            result = np.where(result <= 0, 0.0, result)
        return form.store(saturate(result) if clamp else result)

    return op.compute(on_each_half(compute, type_), type_, *[type_] * count)


def _mode(op: Decoder, type_: str) -> str:
    return (op.option("rn") if type_ in HALVES else op.option(*_MODES)) or "rn"


@instruction("add sub mul", *FLOATS)
def _basic(op: Decoder, type_: str) -> Step:
    mode = _mode(op, type_)
    native = {"add": np.add, "sub": np.subtract, "mul": np.multiply}[op.name]
    if type_ == "f32" and mode == "rn" and not op.modifiers:
        return op.compute(lambda a, b: canonical(native(a, b)), type_, type_, type_)
    if mode == "rn" or (op.name == "mul" and type_ != "f64"):
        # With over twice the precision, rounding to nearest twice does no harm, and products are exact.
        return _rounded(op, type_, native, 2, mode)
    if op.name == "mul":
        zero = np.array([0.0 if mode == "rm" else -0.0])  # the one that leaves either zero as it is
        return _rounded(op, type_, lambda a, b: fma64(a, b, zero, mode), 2)
    sign = 1.0 if op.name == "add" else -1.0
    if type_ == "f64":
        return _rounded(op, type_, lambda a, b: fma64(b, _ONE * sign, a, mode), 2)
    return _rounded(op, type_, lambda a, b: sum_for_narrowing(a, b * sign, mode), 2, mode)


@instruction("fma", *FLOATS)
@instruction("mad", "f32", "f64")
def _fused(op: Decoder, type_: str) -> Step:
    mode = _mode(op, type_)
    if type_ == "f64":
        return _rounded(op, type_, lambda a, b, c: fma64(a, b, c, mode), 3)
    if type_ == "f32" and mode == "rn" and not op.modifiers:
        return op.compute(lambda a, b, c: canonical(fma32(a, b, c)), type_, type_, type_, type_)
    return _rounded(op, type_, lambda a, b, c: sum_for_narrowing(a * b, c, mode), 3, mode)


def _coarse(op: Decoder, function: Callable[[Array], Array]) -> Step:
    """The float64 approximations with .ftz read and write only the upper 32 bits."""
    form = format_of("f64")

    def compute(bits: Array) -> Array:
        result = form.flush(function(form.flush((bits >> 32 << 32).view(np.float64))))
        return np.where(np.isnan(result), np.uint64(0x7FFFFFFF), result.view(np.uint64) >> 32) << 32

    return op.compute(compute, "b64", "b64")


@instruction("div rcp sqrt", "f32", "f64")
def _quotient_or_root(op: Decoder, type_: str) -> Step:
    if type_ == "f64":
        if op.name == "rcp" and {"approx", "ftz"} == set(op.modifiers):
            op.modifiers.clear()
            return _coarse(op, np.reciprocal)
        inner = outer = op.choice(*_MODES)
    else:
        style = op.choice(*_MODES, "approx", *["full"] * (op.name == "div"))
        if style == "approx" and op.name == "div":  # it multiplies by a reciprocal, which may be flushed
            return _rounded(op, type_, lambda a, b: a / np.where(np.abs(b) > 2.0**126, b * np.inf, b), 2)
        # An inexact float64 quotient or root of float32 values never lands on a float32 or a midpoint.
        inner, outer = "rn", style if style in _MODES else "rn"
    if op.name == "div":
        return _rounded(op, type_, lambda a, b: divide64(a, b, inner), 2, outer)
    if op.name == "rcp":
        return _rounded(op, type_, lambda a: divide64(_ONE, a, inner), 1, outer)
    return _rounded(op, type_, lambda a: sqrt64(a, inner), 1, outer)


@instruction("sin cos lg2", "f32")
@instruction("ex2 tanh", "f32", *HALVES)
@instruction("rsqrt", "f32", "f64")
def _approximate(op: Decoder, type_: str) -> Step:
    op.choice("approx")
    if type_ == "f64" and op.flag("ftz"):
        return _coarse(op, _APPROXIMATIONS[op.name])
    function = _APPROXIMATIONS[op.name]
    if op.name in ("sin", "cos") and op.flag("2pi"):  # the angle is in turns
        return _rounded(op, type_, lambda x: function(2 * np.pi * np.fmod(x, 1)), 1)
    return _rounded(op, type_, function, 1)


@instruction("abs neg", *FLOATS)
def _sign(op: Decoder, type_: str) -> Step:
    # The hardware does these with its adder, so a NaN is treated as by any arithmetic.
    return _rounded(op, type_, np.abs if op.name == "abs" else np.negative, 1)


@instruction("copysign", "f32", "f64")
def _copy_sign(op: Decoder, type_: str) -> Step:
    bits, sign = f"b{type_[1:]}", _SIGN64 >> 64 - int(type_[1:])
    return op.compute(lambda a, b: a & sign | b & sign - 1, bits, bits, bits)


def extreme(a: Array, b: Array, least: bool) -> Array:
    """The lesser or greater, where a NaN loses to any number and -0 is less than +0."""
    first = (a < b if least else a > b) | np.isnan(b) | ((a == b) & (np.signbit(a) == least))
    return np.where(first, a, b)


@instruction("min max", *FLOATS)
def _extreme(op: Decoder, type_: str) -> Step:
    least = op.name == "min"
    keeps_nan = type_ != "f64" and op.flag("NaN")
    by_magnitude = type_ != "f64" and op.flag("xorsign") and op.choice("abs")

    def pick(a: Array, b: Array) -> Array:
        result = extreme(np.abs(a), np.abs(b), least) if by_magnitude else extreme(a, b, least)
        if by_magnitude:
            result = np.where(np.signbit(a) != np.signbit(b), -result, result)
        return np.where(np.isnan(a) | np.isnan(b), np.nan, result) if keeps_nan else result

    return _rounded(op, type_, pick, 2)


@instruction("testp", "f32", "f64")
def _classify(op: Decoder, type_: str) -> Step:
    def subnormal(x: Array) -> Array:
        tiny: Array = (np.abs(x) < np.finfo(x.dtype).tiny) & (x != 0)
        return tiny

    tests: dict[str, Callable[[Array], Array]] = {
        "finite": np.isfinite,
        "infinite": np.isinf,
        "number": lambda x: ~np.isnan(x),
        "notanumber": np.isnan,
        "normal": lambda x: np.isfinite(x) & ~subnormal(x),  # zero counts as normal
        "subnormal": subnormal,
    }
    return op.compute(tests[op.choice(*tests)], "pred", type_)
