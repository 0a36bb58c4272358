"""Reads and writes the files under model/."""

import json
import tomllib
from pathlib import Path
from typing import Any

Declaration = dict[str, Any]

MODEL = Path(__file__).resolve().parent.parent / "model"


class GenerationError(Exception):
    """The headers and the overrides do not add up to a complete binding."""


def read_sources(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "sources.toml").read_text(encoding="utf-8"))


def read_overrides(folder: Path, library: str) -> dict[str, Any]:
    """A library's overrides may be spread over `library.toml` and any `library-subject.toml`."""
    merged: dict[str, Any] = {}
    for path in sorted((folder / "overrides").glob("*.toml")):
        if path.stem.partition("-")[0] == library:
            for section, entries in tomllib.loads(path.read_text(encoding="utf-8")).items():
                if twice := merged.setdefault(section, {}).keys() & entries.keys():
                    raise GenerationError(f"{path.name}: {section}.{min(twice)} is also in another file")
                merged[section] |= entries
    return merged


def bound_libraries(folder: Path) -> list[str]:
    """The libraries that have overrides. Any other is modelled, but not bound yet."""
    return [library for library in read_sources(folder)["libraries"] if read_overrides(folder, library)]


def read_declarations(folder: Path, library: str) -> list[Declaration]:
    with (folder / f"{library}.jsonl").open(encoding="utf-8") as rows:
        return [json.loads(row) for row in rows]


def merge(by_line: dict[int, list[Declaration]]) -> str:
    """One row per distinct declaration, with the lines that have it, sorted so that diffs stay small."""
    lines: dict[tuple[str, str, str], list[int]] = {}
    for line, declarations in sorted(by_line.items()):
        for declaration in declarations:
            key = (declaration["kind"], declaration["name"], json.dumps(declaration))
            lines.setdefault(key, []).append(line)
    rows = sorted(lines, key=lambda key: (key[:2], lines[key]))
    return "".join(
        json.dumps({**json.loads(key[2]), "lines": lines[key]}, separators=(",", ":")) + "\n" for key in rows
    )
