"""`model` reads the headers, `report` checks the overrides, and `build OUT` serves the wheel's build."""

import argparse
import sys
from pathlib import Path

from . import cython_layer, model, report, shapes, stubs, tables, wheels


def write_model(folder: Path, cache: Path) -> None:
    from .headers import Headers  # needs libclang, which building the wheel must not

    sources = model.read_sources(folder)
    includes = {int(line): wheels.fetch_headers(pins, cache) for line, pins in sources["lines"].items()}
    for name, library in sources["libraries"].items():
        by_line = {
            line: Headers(library, includes[line]).declarations() for line in library.get("lines", includes)
        }
        (folder / f"{name}.jsonl").write_text(model.merge(by_line), encoding="utf-8")
    write_report(folder)


def write_report(folder: Path) -> None:
    (folder / "REPORT.md").write_text(report.text(folder), encoding="utf-8")


def write_build(folder: Path, out: Path) -> None:
    (out / "tables").mkdir(parents=True, exist_ok=True)
    (out / "stubs" / "checked").mkdir(parents=True, exist_ok=True)
    used = []
    for library in model.bound_libraries(folder):
        table = tables.build(folder, library)
        (out / "tables" / f"{library}.table").write_bytes(tables.serialize(table))
        for path, text in stubs.files(library, table).items():
            (out / "stubs" / path).write_text(text, encoding="utf-8")
        used += [function[4] for function in tables.functions_of(table)]
    for path, data in cython_layer.files(folder).items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        (out / path).write_bytes(data)
    (out / "shapes.c").write_text(shapes.source(used), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m generator", description=__doc__)
    parser.add_argument("--model", type=Path, default=model.MODEL, help="the model's folder")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("model").add_argument("--cache", type=Path, default=Path("build/headers"))
    commands.add_parser("report")
    commands.add_parser("build").add_argument("out", type=Path)
    options = parser.parse_args()
    try:
        if options.command == "model":
            write_model(options.model, options.cache)
        elif options.command == "report":
            write_report(options.model)
        else:
            write_build(options.model, options.out)
    except model.GenerationError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
