"""What a case is, and how a subject's module declares its own."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Case:
    """One launch. Arrays are passed as device pointers and copied back; NumPy scalars go by value.

    With `tolerance` None, two devices must agree on every bit of every array. Else it is (rtol, atol).
    """

    name: str
    source: str = field(repr=False)
    kernel: str
    options: tuple[str, ...]
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared: int
    cooperative: bool
    tolerance: tuple[float, float] | None
    make: Callable = field(repr=False)
    verify: Callable = field(repr=False)

    def arguments(self) -> list:
        """Fresh arguments, the same on every call."""
        with np.errstate(all="ignore"):
            made = self.make(np.random.default_rng(zlib.crc32(self.kernel.encode())))
        return [each.copy() for each in made]

    def check(self, before: list, after: list) -> None:
        """Assert that `after` is what the kernel should make of `before`."""
        with np.errstate(all="ignore"):
            self.verify(before, after)


class Subject:
    def __init__(self, module_file: str) -> None:
        self.source = Path(module_file).with_suffix(".cu").read_text()
        self.cases: list[Case] = []

    def case(
        self, grid, block, make, *, kernel=None, options=(), shared=0, cooperative=False, tolerance=None
    ):
        """Decorate a check. The case takes its name, as does the kernel unless one is given."""

        def register(verify):
            name = verify.__name__
            shape = [(*np.atleast_1d(each).tolist(), 1, 1)[:3] for each in (grid, block)]
            self.cases.append(
                Case(
                    name,
                    self.source,
                    kernel or name,
                    options,
                    *shape,
                    shared,
                    cooperative,
                    tolerance,
                    make,
                    verify,
                )
            )
            return verify

        return register


def same(actual, expected, label=""):
    np.testing.assert_array_equal(actual, expected, err_msg=label)


def ints(rng, shape, low=-1000, high=1000, dtype=np.int32):
    return rng.integers(low, high, shape).astype(dtype)


def zeros(shape, dtype=np.int32):
    return np.zeros(shape, dtype)
