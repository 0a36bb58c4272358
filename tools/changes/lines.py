"""Which CUDA lines a change to the model concerns."""

import json
import tomllib
from pathlib import Path, PurePosixPath
from typing import Any

from .diff import Diff

SOURCES = "model/sources.toml"


def every_line(root: Path) -> set[int]:
    return {int(line) for line in _toml((root / SOURCES).read_bytes())["lines"]}


def of_change(diff: Diff, path: str) -> set[int]:
    """The lines that see something else in `path` than before. In any doubt, all."""
    lines = every_line(diff.root)
    try:
        if path == SOURCES:
            seen_by = _pins
        elif path.endswith(".jsonl") and not _serves_every_line(diff.root, PurePosixPath(path).stem):
            seen_by = _declarations
        else:
            return lines
        old, *newer = diff.versions(path)
        changed = {line for line in lines if any(seen_by(line, new) != seen_by(line, old) for new in newer)}
    except (ValueError, KeyError, TypeError):
        return lines
    return changed or lines


def _serves_every_line(root: Path, library: str) -> bool:
    """Some libraries are read from one line's header, and their rows name only that line."""
    return "lines" in _toml((root / SOURCES).read_bytes())["libraries"][library]


def _declarations(line: int, text: bytes) -> object:
    rows = [json.loads(row) for row in text.splitlines()]
    return sorted(json.dumps(row | {"lines": None}) for row in rows if line in row["lines"])


def _pins(line: int, text: bytes) -> object:
    sources = _toml(text)
    return sources | {"lines": (list(sources["lines"]), sources["lines"][str(line)])}


def _toml(text: bytes) -> dict[str, Any]:
    return tomllib.loads(text.decode("utf-8-sig"))
