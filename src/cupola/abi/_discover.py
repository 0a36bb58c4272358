"""Finds the modules of a package that may have a C interface. Runs in a child."""

import importlib.util
import mmap
import os
import re
import sys
from collections.abc import Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

_ENTRY_POINT = re.compile(rb"Py(?:Init|ModExport)U?_")  # other shared libraries also end in .so
_OWN_TABLE = re.compile(rb"__pyx_capi__(?<!\.__pyx_capi__)")
_PXD = re.compile(r"(\.cython-\d+)?\.pxd")


def locate(package: str) -> dict[str, list[str] | None] | None:
    """None if it is not installed. Else its "folders", which are None for a plain module, and its "roots".

    Those are the folders that stand in for an entry of `sys.path`, if an editable install's hook finds it.
    """
    try:
        spec = importlib.util.find_spec(package)
    except ModuleNotFoundError as error:
        if f"{package}.".startswith(f"{error.name}."):
            return None
        raise
    if spec is None:
        return None
    folders, parts = spec.submodule_search_locations, tuple(package.split("."))
    if folders is None:
        origin = Path(spec.origin or "")
        places = [origin.parent / origin.name.partition(".")[0]]
    else:
        places = [Path(folder) for folder in folders]
    roots = [str(place.parents[len(parts) - 1]) for place in places if place.parts[-len(parts) :] == parts]
    return {
        "folders": None if folders is None else list(folders),
        "roots": [root for root in roots if root not in sys.path],
    }


def folders_once_imported(package: str) -> list[str]:
    """A package may change its `__path__`."""
    return list(importlib.import_module(package).__path__)


def _contains(path: Path, pattern: re.Pattern[bytes]) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return pattern.search(content) is not None
    except ValueError:  # empty
        return False
    except OSError:  # importing it will say what is wrong
        return True


def _files(folder: Path, prefix: str, above: frozenset[Path]) -> Iterator[tuple[str, str, Path]]:
    """The module name, suffix and path of each file. Links are followed, but not in a circle."""
    if not folder.is_dir() or folder.resolve() in above:
        return
    for name in sorted(os.listdir(folder)):
        path, stem = folder / name, name.partition(".")[0]
        if not stem.isidentifier() or stem in ("__main__", "__pycache__"):
            continue
        if path.is_file():
            yield prefix if stem == "__init__" else f"{prefix}.{stem}", name[len(stem) :], path
        elif stem == name:
            yield from _files(path, f"{prefix}.{name}", above | {folder.resolve()})


def modules_in(package: str, folders: list[str], include: list[str]) -> dict[str, tuple[bool, str | None]]:
    """Each extension module, .pxd file and Python file with a `__pyx_capi__`: (has code, its .pxd file)."""
    declared: dict[str, str] = {}
    importable, exporting = set(), set()
    for folder in [*map(Path, folders), *(Path(root, *package.split(".")) for root in include)]:
        for module, suffix, path in _files(folder, package, frozenset()):
            if _PXD.fullmatch(suffix):
                declared.setdefault(module, str(path))
            elif suffix == ".py" or suffix in EXTENSION_SUFFIXES:
                importable.add(module)
                if _contains(path, _OWN_TABLE if suffix == ".py" else _ENTRY_POINT):
                    exporting.add(module)
    return {name: (name in importable, declared.get(name)) for name in sorted({*declared, *exporting})}
