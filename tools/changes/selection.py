"""The rules that lead from changed paths to what must run."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from . import lines
from .diff import Diff
from .graph import Graph

_MANUAL = ("docs/", "examples/", "tools/manual/", "README.md", "mkdocs.yml")
_MAY_HAVE_NO_TEST = (*_MANUAL, "benchmarks/")
# A change anywhere else runs everything: the engine, the generator, the build, CI, and this tool.
_UNDERSTOOD = (*_MAY_HAVE_NO_TEST, "src/", "tests/", "model/")
_READERS_OF_THE_MODEL = {"generator/model.py", "src/cupola/bindings/__init__.py"}
_REPORT = "model/REPORT.md"


@dataclass
class Selection:
    """A group is a folder of tests/, or a test file directly in it."""

    tests: dict[str, set[int]] = field(default_factory=dict)  # group -> lines
    docs: bool = False
    packages: bool = False
    reason: str = ""  # why everything runs, if it does


def everything(root: Path, reason: str) -> Selection:
    return Selection(dict.fromkeys(_groups(root), lines.every_line(root)), True, True, reason)


def select(diff: Diff) -> Selection:
    root, groups = diff.root, _groups(diff.root)
    if unknown := [path for path in diff.paths if not path.startswith(_UNDERSTOOD)]:
        return everything(root, f"{min(unknown)!r} can affect anything")
    try:
        graph, plugins = Graph(diff.root, diff.files), _plugins(diff)
        needs = {group: graph.reach(group, plugins) for group in groups}
    except (SyntaxError, ValueError, RecursionError) as error:
        return everything(root, f"a file's imports cannot be read: {error}")
    chosen = Selection()
    chosen.docs = any(  # its reference is made from the source, and a page may link to any file
        path.startswith((*_MANUAL, "src/")) or not (root / path).exists() for path in diff.paths
    )
    chosen.packages = any(path.startswith(("src/", "model/")) for path in diff.paths)
    in_model = {path for path in diff.paths if path.startswith("model/")}
    for path in sorted(
        diff.paths - {_REPORT} if len(in_model) > 1 else diff.paths
    ):  # it follows from the rest
        standing_for = _standing_for(path, diff)
        affected = [group for group in groups if needs[group] & standing_for]
        if not affected and not path.startswith(_MAY_HAVE_NO_TEST):
            return everything(root, f"no test is known to use {path!r}")
        on_lines = lines.of_change(diff, path) if path in in_model else lines.every_line(root)
        for group in affected:
            chosen.tests[group] = chosen.tests.get(group, set()) | on_lines
    return chosen


def _groups(root: Path) -> list[str]:
    return sorted({"/".join(path.relative_to(root).parts[:2]) for path in root.glob("tests/**/test_*.py")})


def _standing_for(path: str, diff: Diff) -> set[str]:
    """The model counts as the code that reads it, and a file as its package, which may load it unseen."""
    if path.startswith("model/"):
        return {path, *_READERS_OF_THE_MODEL}
    if path.startswith(("src/", "benchmarks/")):
        packages = [f"{folder}/__init__.py" for folder in PurePosixPath(path).parents]
        return {path, *[package for package in packages if package in diff.files][:1]}
    return {path}


def _plugins(diff: Diff) -> list[str]:
    """The modules of ours that pytest loads for every test."""
    project = tomllib.loads((diff.root / "pyproject.toml").read_text(encoding="utf-8-sig"))["project"]
    return list(project.get("entry-points", {}).get("pytest11", {}).values())
