"""Logic, shifts and bit fields."""

import numpy as np

from ..decoder import Decoder
from ..formats import joined
from ..program import Step
from ..syntax import DTYPES, Array
from .table import BITS, INTEGERS, instruction

_WORDS = ("b32", "b64")
_NUMBERS = ("u32", "s32", "u64", "s64")
_ONES = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_REVERSED = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)

# prmt's named modes, as the selector that each value of the low two bits stands for.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _shift_left(x: Array, count: Array) -> Array:
    # NumPy shifts everything out once the count reaches the width, as PTX does.
    shifted: Array = x << np.minimum(count, 64).astype(x.dtype)
    return shifted


def _shift_right(x: Array, count: Array) -> Array:
    shifted: Array = x >> np.minimum(count, 64).astype(x.dtype)
    return shifted


def _low_bits(count: Array, like: Array) -> Array:
    return ~_shift_left(~np.zeros(1, like.dtype), count)


def _bytes(x: Array) -> Array:
    return np.ascontiguousarray(x).view(np.uint8).reshape(len(x), -1)


def _bit_length(x: Array) -> Array:
    """Of a value that is not negative."""
    if x.itemsize < 8:
        exponent: Array = np.frexp(x.astype(np.float64))[1]
        return exponent
    high = (x >> 32).astype(np.uint32)
    return np.where(high, _bit_length(high) + 32, _bit_length(x.astype(np.uint32)))


@instruction("and or xor", *BITS, "pred")
def _logic(op: Decoder, type_: str) -> Step:
    return op.compute(getattr(np, f"bitwise_{op.name}"), type_, type_, type_)


@instruction("not", *BITS, "pred")
def _not(op: Decoder, type_: str) -> Step:
    return op.compute(np.invert, type_, type_)


@instruction("cnot", *BITS)
def _logical_not(op: Decoder, type_: str) -> Step:
    return op.compute(np.logical_not, type_, type_)


@instruction("lop3", "b32")
def _three_way_logic(op: Decoder, type_: str) -> Step:
    def apply(a: Array, b: Array, c: Array, table: Array) -> Array:
        result = np.zeros(1, np.uint32)
        for row in range(8):
            term = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
            result = result | term * (table >> row & 1)
        return result

    return op.compute(apply, type_, type_, type_, type_, type_)


@instruction("shl", *BITS)
@instruction("shr", *BITS, *INTEGERS)
def _shift(op: Decoder, type_: str) -> Step:
    return op.compute(_shift_left if op.name == "shl" else _shift_right, type_, type_, "u32")


@instruction("shf", "b32")
def _funnel_shift(op: Decoder, type_: str) -> Step:
    left, wrap = op.choice("l", "r") == "l", op.choice("wrap", "clamp") == "wrap"

    def shift(low: Array, high: Array, count: Array) -> Array:
        count = count & 31 if wrap else np.minimum(count, 32)
        return joined(low, high) >> (32 - count if left else count)

    return op.compute(shift, type_, type_, type_, "u32")


@instruction("popc", *_WORDS)
def _count_ones(op: Decoder, type_: str) -> Step:
    return op.compute(lambda x: _ONES[_bytes(x)].sum(axis=1), "u32", type_)


@instruction("clz", *_WORDS)
def _count_leading_zeros(op: Decoder, type_: str) -> Step:
    return op.compute(lambda x: 8 * x.itemsize - _bit_length(x), "u32", type_)


@instruction("brev", *_WORDS)
def _reverse(op: Decoder, type_: str) -> Step:
    return op.compute(lambda x: _REVERSED[_bytes(x.byteswap())].view(x.dtype).reshape(-1), type_, type_)


@instruction("bfind", *_NUMBERS)
def _find_highest(op: Decoder, type_: str) -> Step:
    as_shift, width = op.flag("shiftamt"), 8 * DTYPES[type_].itemsize

    def find(x: Array) -> Array:
        length = _bit_length(np.where(x < 0, ~x, x))
        return np.where(length, width - length, -1) if as_shift else length - 1

    return op.compute(find, "u32", type_)


@instruction("fns", "b32")
def _find_nth(op: Decoder, type_: str) -> Step:
    def find(mask: Array, base: Array, offset: Array) -> Array:
        position = np.arange(32)
        mask, base, offset = (x.astype(np.int64)[:, None] for x in (mask, base, offset))
        ahead = np.where(offset == 0, position == base, (position - base) * offset >= 0) & (base < 32)
        ones = (mask >> position & 1) * ahead
        rank = np.where(offset < 0, ones[:, ::-1].cumsum(axis=1)[:, ::-1], ones.cumsum(axis=1))
        hit = (ones == 1) & (rank == np.maximum(np.abs(offset), 1))
        return np.where(hit.any(axis=1), hit.argmax(axis=1), -1)

    return op.compute(find, type_, type_, "u32", "s32")


@instruction("bfe", *_NUMBERS)
def _extract(op: Decoder, type_: str) -> Step:
    def extract(x: Array, start: Array, length: Array) -> Array:
        start, length = start & 255, length & 255
        shifted, keep = _shift_right(x, start), _low_bits(length, x)
        if x.dtype.kind == "u":
            return shifted & keep
        negative = (_shift_right(shifted, length - 1) & 1 == 1) & (length != 0)
        return np.where(negative, shifted | ~keep, shifted & keep)

    return op.compute(extract, type_, type_, "u32", "u32")


@instruction("bfi", *_WORDS)
def _insert(op: Decoder, type_: str) -> Step:
    def insert(field: Array, x: Array, start: Array, length: Array) -> Array:
        mask = _shift_left(_low_bits(length & 255, x), start & 255)
        return x & ~mask | _shift_left(field, start & 255) & mask

    return op.compute(insert, type_, type_, type_, "u32", "u32")


@instruction("bmsk", "b32")
def _mask(op: Decoder, type_: str) -> Step:
    keep = 31 if op.choice("wrap", "clamp") == "wrap" else 0xFFFFFFFF
    return op.compute(lambda a, b: _shift_left(_low_bits(b & keep, b), a & keep), type_, "u32", "u32")


@instruction("szext", "u32", "s32")
def _extend(op: Decoder, type_: str) -> Step:
    wrap = op.choice("wrap", "clamp") == "wrap"

    def extend(x: Array, count: Array) -> Array:
        spare = 32 - (count & 31 if wrap else np.minimum(count, 32))
        return _shift_right(_shift_left(x, spare), spare)

    return op.compute(extend, type_, type_, "u32")


@instruction("prmt", "b32")
def _permute(op: Decoder, type_: str) -> Step:
    mode = op.option(*_PERMUTATIONS)
    selectors = np.array(_PERMUTATIONS[mode], np.uint32) if mode else None

    def permute(low: Array, high: Array, selector: Array) -> Array:
        selector = selector if selectors is None else selectors[selector & 3]
        pool = joined(low, high)
        result: Array = np.zeros(1, np.uint64)
        for place in range(4):
            nibble = selector >> 4 * place
            byte = pool >> (nibble & 7) * 8 & 255
            result = result | np.where(nibble & 8, (byte >> 7) * 255, byte) << 8 * place
        return result

    return op.compute(permute, type_, type_, type_, type_)
