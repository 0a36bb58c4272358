"""`python -m generator model` reads the headers; `python -m generator build OUT` serves the wheel build."""

import argparse
import sys
from pathlib import Path

from . import model, report, shapes, tables, wheels


def write_model(folder: Path, cache: Path) -> None:
    from .headers import Headers  # needs libclang, which building the wheel must not

    sources = model.read_sources(folder)
    includes = {int(line): wheels.fetch_headers(pins, cache) for line, pins in sources["lines"].items()}
    for name, library in sources["libraries"].items():
        by_line = {line: Headers(library, include).declarations() for line, include in includes.items()}
        (folder / f"{name}.jsonl").write_text(model.merge(by_line), encoding="utf-8")
    (folder / "REPORT.md").write_text(report.text(folder), encoding="utf-8")


def write_build(folder: Path, out: Path) -> None:
    (out / "tables").mkdir(parents=True, exist_ok=True)
    used = []
    for library in model.read_sources(folder)["libraries"]:
        table = tables.build(folder, library)
        (out / "tables" / f"{library}.table").write_bytes(tables.serialize(table))
        used += [function[4] for function in tables.functions_of(table)]
    (out / "shapes.c").write_text(shapes.source(used), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m generator", description=__doc__)
    parser.add_argument("--model", type=Path, default=model.MODEL, help="the model's folder")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("model").add_argument("--cache", type=Path, default=Path("build/headers"))
    commands.add_parser("build").add_argument("out", type=Path)
    options = parser.parse_args()
    try:
        if options.command == "model":
            write_model(options.model, options.cache)
        else:
            write_build(options.model, options.out)
    except model.GenerationError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
