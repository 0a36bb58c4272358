"""What a benchmark reports, and how it is printed."""

from collections.abc import Iterable
from typing import NamedTuple


class Figure(NamedTuple):
    """`ours` and `theirs` are on top of `base`, where there is one. `target` bounds their ratio."""

    name: str
    unit: str
    ours: float | None = None
    theirs: float | None = None
    base: float | None = None
    against: str = "upstream"
    target: float | None = None
    mean: float | None = None  # for a row that sums others up

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.ours is not None and self.theirs else self.mean


def table(figures: Iterable[Figure]) -> str:
    """A Markdown table."""
    rows = [["", "unit", "C", "Cupola", "other", "which", "ratio", "at most"]]
    for f in figures:
        sign = "" if f.base is None else "+"
        missed = f.target is not None and f.ratio is not None and f.ratio > f.target
        rows.append(
            [
                f.name,
                f.unit,
                _number(f.base, ""),
                _number(f.ours, sign),
                _number(f.theirs, sign),
                f.against if f.theirs else "",
                "" if f.ratio is None else f"{f.ratio:.2g}" if f.ratio < 0.1 else f"{f.ratio:.2f}",
                "" if f.target is None else f"{f.target:.3g}" + " MISSED" * missed,
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def _number(value: float | None, sign: str) -> str:
    return "" if value is None else f"{value:{sign},.{1 if abs(value) < 100 and not sign else 0}f}"
