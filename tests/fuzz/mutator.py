"""Seeded damage to real samples. CUPOLA_FUZZ_EFFORT multiplies the rounds, and CUPOLA_FUZZ_SEED changes them."""

import os
import random
import re
from collections import Counter

EFFORT = int(os.environ.get("CUPOLA_FUZZ_EFFORT", 1))
SEED = os.environ.get("CUPOLA_FUZZ_SEED", "0")

_WORD = re.compile(rb'"[^"\n]*"|\.?[\w%$]+|\S')
_ODD = [
    *b'0 -1 1 2 64 4294967296 1e999 NaN null true [] {} "" "\\u0000" "\\ud800" /* */ // R"( \\'.split(),
    *(bytes([each]) for each in b"\0\1\n\r\"'()<>[]{},;:#_\xff"),
    *(number.to_bytes(size, "little") for size in (2, 4, 8) for number in (0, 1, 256**size - 1)),
    b"",
    b"9" * 5000,
    "é²".encode(),
]


def _span(rng, data):
    """A word or a few bytes."""
    start = rng.randrange(len(data) + 1)
    word = rng.random() < 0.6 and _WORD.search(data, max(data.rfind(b" ", 0, start), start - 8, 0))
    return word.span() if word else (start, start + rng.choice((1, 1, 2, 4, 8, 40)))


def _mutated(rng, data, samples):
    start, end = _span(rng, data)
    other, odd = rng.choice(samples), rng.choice(_ODD)
    borrowed = other[slice(*_span(rng, other))]
    match rng.randrange(12):
        case 0:
            return data[:start]
        case 1:
            return data[:start] + data[start:end] * rng.choice((2, 3, 70, 1500)) + data[end:]
        case 2:
            return data[:start] + odd + data[start + len(odd) :]  # which keeps a binary's offsets
        case 3:
            return data[:start] + rng.randbytes(1) + data[start + 1 :]
        case 4 | 5:
            return data[:start] + rng.choice((odd, borrowed)) + data[start:]
        case 6 | 7:
            return data[:start] + odd + data[end:]
    return data[:start] + borrowed + data[end:]


def fuzz(samples, rounds, parse, refusals=()):
    """Counts what `parse` returns for damaged samples; one of `refusals` counts as "refused"."""
    rng, outcomes = random.Random(SEED), Counter()
    for turn in range(rounds * EFFORT):
        data = rng.choice(samples)
        for _ in range(rng.choice((1, 1, 1, 2, 4))):
            data = _mutated(rng, data, samples)
        try:
            outcomes[parse(data)] += 1
        except refusals:
            outcomes["refused"] += 1
        except BaseException as error:
            error.add_note(f"in round {turn} of seed {SEED}, for {data[:20000]!r}")
            raise
    print(dict(outcomes))
    return outcomes
