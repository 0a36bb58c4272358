"""Integer arithmetic."""

from collections.abc import Callable

import numpy as np

from ..decoder import Decoder
from ..formats import on_each_half
from ..program import Step
from ..state import Group
from ..syntax import DTYPES, Array
from .table import INTEGERS, SIGNED, instruction

_PACKED = ("u16x2", "s16x2")


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _widened(x: Array) -> Array:
    return x.astype(f"{x.dtype.kind}{2 * x.itemsize}")


def _clamp32(x: Array) -> Array:
    clamped: Array = np.clip(x, -(1 << 31), (1 << 31) - 1)
    return clamped


def _high_product(a: Array, b: Array) -> Array:
    if a.itemsize < 8:
        whole: Array = _widened(a) * _widened(b)
        return (whole >> 8 * a.itemsize).astype(a.dtype)
    x, y = _unsigned(a), _unsigned(b)
    x0, x1, y0, y1 = x & 0xFFFFFFFF, x >> 32, y & 0xFFFFFFFF, y >> 32
    middle = x1 * y0 + (x0 * y0 >> 32)
    high: Array = x1 * y1 + (middle >> 32) + ((x0 * y1 + (middle & 0xFFFFFFFF)) >> 32)
    # Read as unsigned, a negative factor is too large by 2**64.
    return (high - y * (a < 0) - x * (b < 0)).view(a.dtype) if a.dtype.kind == "i" else high


def _halfwise(function: Callable[[Array, Array], Array], type_: str) -> Callable[..., Array]:
    if type_ not in _PACKED:
        return function
    half = DTYPES[type_[:3]]
    return on_each_half(lambda a, b: _unsigned(function(a.view(half), b.view(half))), type_)


def _carrying(
    op: Decoder, type_: str, carry_in: bool, product: Callable[[Array, Array], Array] | None = None
) -> Step:
    """A link in a chain of additions or subtractions, which pass their carry through a hidden flag."""
    carry_out, subtract = op.flag("cc"), op.name.startswith("sub")
    write = op.destination(type_)
    reads = [op.source(type_) for _ in range(3 if product else 2)]
    read_flag, write_flag = op.carry()

    def step(group: Group) -> None:
        *first, last = (read(group) for read in reads)
        a, b = _unsigned(product(*first) if product else first[0]), _unsigned(last)
        # The hardware subtracts by adding the complement, so its flag is set when there is no borrow.
        partial = a + (~b if subtract else b)
        total = partial + (read_flag(group) if carry_in else np.array([subtract]))
        if carry_out:
            write_flag(group, (partial < a) | (total < partial))
        write(group, total)

    return step


@instruction("add", *INTEGERS, *_PACKED)
@instruction("sub addc subc", *INTEGERS)
def _add(op: Decoder, type_: str) -> Step:
    if type_ not in _PACKED and (op.name.endswith("c") or "cc" in op.modifiers):
        return _carrying(op, type_, op.name.endswith("c"))
    function = np.add if op.name == "add" else np.subtract
    if type_ == "s32" and op.flag("sat"):
        return op.compute(lambda a, b: _clamp32(function(_widened(a), _widened(b))), type_, type_, type_)
    return op.compute(_halfwise(function, type_), type_, type_, type_)


@instruction("mul mad madc", *INTEGERS)
def _multiply(op: Decoder, type_: str) -> Step:
    narrow = op.name != "madc" and DTYPES[type_].itemsize < 8
    part = op.choice("lo", "hi", "wide") if narrow else op.choice("lo", "hi")
    products: dict[str, Callable[[Array, Array], Array]] = {
        "lo": np.multiply,
        "hi": _high_product,
        "wide": lambda a, b: _widened(a) * _widened(b),
    }
    product = products[part]
    result = f"{type_[0]}{2 * int(type_[1:])}" if part == "wide" else type_
    if op.name == "mul":
        return op.compute(product, result, type_, type_)
    if part != "wide" and (op.name == "madc" or "cc" in op.modifiers):
        return _carrying(op, type_, op.name == "madc", product)
    if (part, type_) == ("hi", "s32") and op.flag("sat"):
        return op.compute(lambda a, b, c: _clamp32(_widened(product(a, b)) + c), result, type_, type_, result)
    return op.compute(lambda a, b, c: product(a, b) + c, result, type_, type_, result)


@instruction("mul24 mad24", "u32", "s32")
def _multiply24(op: Decoder, type_: str) -> Step:
    shift = 16 if op.choice("lo", "hi") == "hi" else 0

    def product(a: Array, b: Array) -> Array:
        whole: Array = _widened(a << 8 >> 8) * _widened(b << 8 >> 8)
        return (whole >> shift).astype(a.dtype)

    if op.name == "mul24":
        return op.compute(product, type_, type_, type_)
    if shift and type_ == "s32" and op.flag("sat"):
        return op.compute(lambda a, b, c: _clamp32(_widened(product(a, b)) + c), type_, type_, type_, type_)
    return op.compute(lambda a, b, c: product(a, b) + c, type_, type_, type_, type_)


@instruction("div rem", *INTEGERS)
def _divide(op: Decoder, type_: str) -> Step:
    wants_quotient = op.name == "div"

    def divide(a: Array, b: Array) -> Array:
        # On magnitudes, because NumPy rounds down where C rounds toward zero.
        top, bottom = _unsigned(np.abs(a)), _unsigned(np.abs(b))
        result = top // bottom if wants_quotient else top % bottom
        if a.dtype.kind == "i":
            result = np.where((a ^ b if wants_quotient else a) < 0, -result, result)
        # Dividing by zero sets every bit of either result.
        return result if b.all() else np.where(b == 0, ~np.zeros_like(result), result)

    return op.compute(divide, type_, type_, type_)


@instruction("abs neg", *SIGNED)
def _sign(op: Decoder, type_: str) -> Step:
    return op.compute(np.abs if op.name == "abs" else np.negative, type_, type_)


@instruction("min max", *INTEGERS, *_PACKED)
def _extreme(op: Decoder, type_: str) -> Step:
    pick = np.minimum if op.name == "min" else np.maximum
    if type_ in ("s32", "s16x2") and op.flag("relu"):
        return op.compute(_halfwise(lambda a, b: np.maximum(pick(a, b), 0), type_), type_, type_, type_)
    return op.compute(_halfwise(pick, type_), type_, type_, type_)


@instruction("sad", *INTEGERS)
def _absolute_difference(op: Decoder, type_: str) -> Step:
    return op.compute(lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, type_, type_, type_, type_)


@instruction("dp4a dp2a", "u32", "s32")
def _dot_product(op: Decoder, type_: str) -> Step:
    other = op.choice("u32", "s32")
    count = 4 if op.name == "dp4a" else 2
    first = 2 if count == 2 and op.choice("lo", "hi") == "hi" else 0

    def field(x: Array, index: int, width: int) -> Array:
        return (x << 32 - width * (index + 1) >> 32 - width).astype(np.int64)

    def dot(a: Array, b: Array, c: Array) -> Array:
        return sum((field(a, i, 32 // count) * field(b, first + i, 8) for i in range(count)), c)

    return op.compute(dot, "s32", type_, other, "s32")


@instruction("vabsdiff", "u32", "s32")
def _video_difference(op: Decoder, type_: str) -> Step:
    """The one scalar video instruction that CUDA's own headers still use."""
    left, right = op.choice("u32", "s32"), op.choice("u32", "s32")
    if op.flag("add"):
        return op.compute(lambda a, b, c: np.abs(a.astype(np.int64) - b) + c, type_, left, right, type_)
    return op.compute(lambda a, b: np.abs(a.astype(np.int64) - b), type_, left, right)


@instruction("vabsdiff2 vabsdiff4", "u32", "s32")
def _packed_difference(op: Decoder, type_: str) -> Step:
    left, right = op.choice("u32", "s32"), op.choice("u32", "s32")
    width = 32 // int(op.name[-1])
    option = op.option("add", "sat")
    largest = (1 << width - (type_ == "s32")) - 1

    def difference(a: Array, b: Array, c: Array) -> Array:
        total = c.astype(np.int64) * (option == "add")
        for start in range(0, 32, width):
            x, y = ((each << 32 - width - start >> 32 - width).astype(np.int64) for each in (a, b))
            gap = np.minimum(np.abs(x - y), largest) if option == "sat" else np.abs(x - y)
            total = total + (gap if option == "add" else gap % (1 << width) << start)
        return total

    return op.compute(difference, type_, left, right, type_)
