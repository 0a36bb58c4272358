import numpy as np

from .case import Subject, zeros

kernels = Subject(__file__)


def signed(x, width=32):
    return (x + (1 << width - 1)) % (1 << width) - (1 << width - 1)


def clamp(x, width=32):
    return max(-(1 << width - 1), min(x, (1 << width - 1) - 1))


def fields(x, width, is_signed=False):
    parts = [x >> start & (1 << width) - 1 for start in range(0, 32, width)]
    return [signed(part, width) for part in parts] if is_signed else parts


def packed(parts):
    width = 32 // len(parts)
    return sum(part % (1 << width) << width * i for i, part in enumerate(parts))


def sweep(*widths):
    """Make cases of a function that gives every row's result for one set of operands."""

    def register(reference):
        for width in widths:
            _sweep(reference, width, f"{reference.__name__}_{width}" if widths[1:] else reference.__name__)

    return register


def _sweep(reference, width, name):
    top, dtype = 1 << width, f"u{width // 8}"
    edges = [0, 1, 2, 7, 15, 16, 31, 32, 33, 63, 64, 65, 255, 256, 1 << width // 2, top // 3]
    edges += [top // 2 - 1, top // 2, top // 2 + 1, top - 256, top - 32, top - 7, top - 2, top - 1]

    def make(rng):
        rows, special = rng.integers(0, top, (3, 1024), dtype), np.array(edges, dtype)
        rows[:, :576] = special.repeat(24), np.tile(special, 24), rng.choice(special, 576)
        rows[1, 800:] >>= rng.integers(0, width, 224, dtype)
        return [rows, zeros((len(reference(1, 1, 1, width)), 1024), dtype)]

    def check(before, after):
        for operands, results in zip(before[0].T.tolist(), after[1].T.tolist(), strict=True):
            expected = [x % top for x in reference(*operands, width)]
            assert results == expected, f"for {operands}, got {results}, expected {expected}"

    check.__name__ = name
    kernels.case(4, 256, make, options=("--device-int128",))(check)


@sweep(16, 32, 64)
def arithmetic(a, b, c, w):
    x, y = signed(a, w), signed(b, w)
    products = [a * b, x * y >> w, a * b >> w]
    extremes = [min(x, y), min(a, b), max(x, y), max(a, b)]
    return [a + b, a - b, *products, *(each + c for each in products), abs(x), -x, *extremes]


@sweep(16, 32, 64)
def division(a, b, c, w):
    if not b:
        return [-1] * 4  # PTX leaves this to the machine
    x, y = signed(a, w), signed(b, w)
    quotient = abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)
    return [quotient, a // b, x - quotient * y, a % b]


@sweep(16, 32, 64)
def shifts(a, b, c, w):
    count = min(b % 2**32, w)
    return [a << count, a >> count, signed(a, w) >> count]


@sweep(32, 64)
def bit_fields(a, b, c, w):
    x, start, length = signed(a, w), b % 71, c % 71
    mask = (1 << length) - 1
    highest = [a.bit_length() - 1, max(x, ~x).bit_length() - 1, w - a.bit_length() if a else -1]
    counts = [a.bit_count(), w - a.bit_length(), *(each % 2**32 for each in highest)]
    extracted = [a >> start & mask, signed(x >> start, length) if length else 0]
    return [*counts, int(f"{a:0{w}b}"[::-1], 2), *extracted, c & ~(mask << start) | (a & mask) << start]


@sweep(32)
def permutes_and_funnels(a, b, c, w):
    pool, k, both = fields(a, 8) + fields(b, 8), c & 3, b << 32 | a
    general = [-(pool[n & 7] >> 7) if n & 8 else pool[n] for n in fields(c, 4)[:4]]
    picks = [(k + i, (k - i) % 8, k, max(i, k), min(i, k), k % 2 * 2 + i % 2) for i in range(4)]
    named = [packed([pool[n] for n in mode]) for mode in zip(*picks, strict=True)]
    funnels = [both << c % 32 >> 32, both << min(c, 32) >> 32, both >> c % 32, both >> min(c, 32)]
    return [packed(general), *named, *funnels, a & b ^ c, ~(c & a | ~c & b)]


@sweep(32)
def special_arithmetic(a, b, c, w):
    def dot(left, right):
        return c + sum(p * q for p, q in zip(left, right, strict=True))

    x, y = signed(a), signed(b)
    short, unsigned_short = signed(a, 24) * signed(b, 24), (a % 2**24) * (b % 2**24)
    return [
        *(clamp(x + y), clamp(x - y), abs(x - y) + c, abs(a - b) + c),
        *(short, short >> 16, unsigned_short >> 16, unsigned_short + c),
        *(dot(fields(a, 8, True), fields(b, 8, True)), dot(fields(a, 8), fields(b, 8, True))),
        *(dot(fields(a, 16, True), fields(b, 8)[:2]), dot(fields(a, 16), fields(b, 8)[2:])),
        *(a if signed(c) >= 0 else b, -(x < y)),
        *(clamp(x, 8), max(0, min(x, 65535)), clamp(a), signed(a, 8)),
    ]


@sweep(32)
def packed_intrinsics(a, b, c, w):
    def each(function, width, is_signed=False):
        return list(map(function, fields(a, width, is_signed), fields(b, width, is_signed)))

    gaps = each(lambda p, q: abs(p - q), 8)
    ones = [i for i in range(b % 32, 32) if a >> i & 1] + [-1] * 4
    return [
        *(packed(each(int.__add__, 8)), packed(each(lambda p, q: clamp(p - q, 16), 16, True))),
        *(packed(gaps), sum(gaps), packed(each(max, 16, True)), packed(each(lambda p, q: -(p > q), 8))),
        *(packed(each(lambda p, q: (p + q + 1) // 2, 16)), max(signed(a), signed(b), signed(c))),
        *((signed(a) + signed(b)) >> 1, (a & -a).bit_length(), ones[c % 4]),
    ]


@sweep(64)
def carry_chains(a, b, c, w):
    left, right = b << 64 | a, c << 64 | b
    chains = left + right, left - right, a * b + (c << 64 | c)
    quotient = (a << 64 | b) // (c | 1)
    return [*(total >> shift for total in chains for shift in (0, 64, 128)), quotient, quotient >> 64]


@sweep(32)
def masks_and_pairs(a, b, c, w):
    x, y, count = signed(a), signed(b), min(b, 32)
    pairs = list(zip(fields(a, 16, True), fields(b, 16, True), strict=True))
    return [
        *((1 << count) - 1 << min(a, 32), (1 << b % 32) - 1 << a % 32),
        *(signed(a, count) if count else 0, a % (1 << b % 32)),
        *(packed([p + q for p, q in pairs]), packed([min(p % 65536, q % 65536) for p, q in pairs])),
        *(packed([max(p, q, 0) for p, q in pairs]), max(min(x, y), 0)),
        *(packed([clamp(y, 16), clamp(x, 16)]), c << 16 | max(0, min(x, 255)) << 8 | max(0, min(y, 255))),
        *(not a, clamp((x * y >> 32) + signed(c)), 1 if (a > b) != (signed(c) >= 0) else 2),
    ]
