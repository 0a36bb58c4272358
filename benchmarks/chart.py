"""Draws the README's chart from the figures that `python -m benchmarks --json` saved.

The SVG is written by hand, since a plotting library's output changes with its version and its fonts.
"""

import argparse
import json
import math
from html import escape
from pathlib import Path
from typing import Any

# A row's name in the figures, and on the chart.
ROWS = {
    "launch, 2 scalars and 3 Buffers": "launch, 3 buffers and 2 scalars",
    "launch, 3 torch tensors": "launch, 3 tensors and 2 scalars",
    "update a kernel node": "update a graph's kernel node",
    "allocate + close": "allocate and close a buffer",
    "create_event + close": "create and close an event",
    "cuLaunchKernel, five (values, types)": "cuLaunchKernel, 5 arguments",
    "cuEventRecord": "cuEventRecord",
    "cuCtxGetCurrent": "cuCtxGetCurrent",
}

_WIDTH, _AXIS, _LONGEST = 720, 236, 400  # in pixels: of the chart, up to the bars, and of the longest bar
_TOP, _ROW, _BAR = 72, 42, 15

# It has a background of its own, so it can be read on a page whose colours are not the system's.
_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-size: 15px; font-weight: 600 }
.name { text-anchor: end } .note { font-size: 12px; fill: #59636e }
.back { fill: #fff } .ours { fill: #0969da } .theirs { fill: #9aa4af }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .note { fill: #9198a1 } .back { fill: #0d1117 }
  .ours { fill: #4493f8 } .theirs { fill: #656c76 }
}
"""


def _text(x: float, y: float, words: str, kind: str = "value") -> str:
    return f'<text class="{kind}" x="{x:.1f}" y="{y}">{escape(words, quote=False)}</text>'


def _box(x: float, y: float, width: float, height: float, kind: str) -> str:
    return f'<rect class="{kind}" x="{x}" y="{y}" width="{width:.1f}" height="{height}" rx="2"/>'


def draw(run: dict[str, Any]) -> str:
    """Leaves out a row that the run lacks. Raises ValueError if it lacks them all."""
    timed = {row["name"]: row for row in run["figures"] if row["against"] == "upstream"}
    rows = {label: timed[name] for name, label in ROWS.items() if name in timed}
    if not rows:
        raise ValueError("the run has none of the chart's rows, which need a GPU and the part `calls`")
    values = [row[side] for row in rows.values() for side in ("ours", "theirs")]
    if not all(map(math.isfinite, values)):
        raise ValueError("a figure is not a finite number")
    scale, height = _LONGEST / max(*values, 1), _TOP + _ROW * len(rows) + 28
    title = "What a call costs above the same call from C (shorter is better)"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" role="img">',
        f"<title>{title}</title>",
        f"<style>{_STYLE}</style>",
        _box(0, 0, _WIDTH, height, "back"),
        _text(16, 26, title, "title"),
    ]
    for x, side, who in (_AXIS, "ours", "Cupola"), (_AXIS + 90, "theirs", "upstream (NVIDIA's CUDA Python)"):
        parts += [_box(x, 44, 11, 11, side), _text(x + 17, 54, who, "key")]
    for index, (label, row) in enumerate(rows.items()):
        top = _TOP + _ROW * index
        parts.append(_text(_AXIS - 10, top + _BAR + 5, label, "name"))
        for y, side in (top, "ours"), (top + _BAR + 1, "theirs"):
            width = max(row[side], 0) * scale  # noise can put a figure below C's
            value = f"{row[side]:,.0f} {row['unit']}"
            parts += [_box(_AXIS, y, width, _BAR, side), _text(_AXIS + width + 6, y + 12, value)]
    return "\n".join([*parts, _text(16, height - 14, run["machine"], "note"), "</svg>\n"])


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description="Draws a saved run.")
    parser.add_argument("figures", type=Path, help="what `python -m benchmarks --json` wrote")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    options = parser.parse_args(argv)
    try:
        options.chart.write_text(draw(json.loads(options.figures.read_bytes())), encoding="utf-8")
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        parser.error(f"{options.figures} is not a saved run: {error!r}")
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
