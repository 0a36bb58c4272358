"""The five-argument kernel in Triton, which wants its source in a file."""

import triton
import triton.language as tl


@triton.jit
def five(a, x, y, out, n):  # type: ignore[no-untyped-def]
    i = tl.arange(0, 32)
    tl.store(out + i, a * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)
