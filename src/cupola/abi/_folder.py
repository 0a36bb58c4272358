"""The folder of snapshots, which stands for the package's own folder."""

import contextlib
import os
import re
from collections.abc import Collection
from pathlib import Path

from ._package import Package
from ._report import Misuse
from ._snapshot import Snapshot

SUFFIX = ".abi.json"
_ENDING = re.compile(r"((^|\.)__init__)?(\.(cpython-[^.]*|abi3))?\.abi\.json$")


def _refuse(error: OSError) -> None:
    raise Misuse(f"cannot read {error.filename}: {error.strerror}")


def files_in(folder: Path) -> list[Path]:
    """Hidden files are left out: editors and archivers drop them beside the real ones."""
    if not os.path.lexists(folder):
        return []
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        if os.path.realpath(parent) in seen:
            folders.clear()
            continue
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [Path(parent, name) for name in names if name.endswith(SUFFIX) and not name.startswith(".")]
    return sorted(found)


def path_of(module: str, package: Package, folder: Path) -> Path:
    """`package.a.b` is kept in a/b.abi.json."""
    if module != package.name:
        parts = module.removeprefix(f"{package.name}.").split(".")
    else:
        parts = ["__init__" if package.is_package else module.rpartition(".")[2]]
    return folder.joinpath(*parts[:-1], parts[-1] + SUFFIX)


def module_of(path: Path, snapshot: Snapshot, package: Package, folder: Path) -> str:
    """The inverse of `path_of`. The path may also start with the package's name, or have a platform tag."""
    prefix, recorded = f"{package.name}.", str(snapshot.get("module", ""))
    if recorded.startswith(prefix) and path == path_of(recorded, package, folder):
        return recorded  # the path alone may mislead: cymem.abi.json is `cymem.cymem`
    relative = _ENDING.sub("", ".".join(path.relative_to(folder).parts))
    if f"{relative}.".startswith(prefix) and not any(f"{m}.".startswith(prefix * 2) for m in package.modules):
        return relative
    above = package.name if package.is_package else package.name.rpartition(".")[0]
    return ".".join(filter(None, [above, relative]))


def write(contents: dict[Path, bytes], stale: Collection[Path]) -> None:
    """Every file is written under a hidden name before any is replaced, so a full disk loses nothing."""
    staged: dict[Path, Path] = {}
    made: list[Path] = []
    try:
        for path, content in contents.items():
            if path.is_dir():
                raise Misuse(f"cannot write {path}: it is a folder")
            for parent in reversed(path.parents):
                if not parent.exists():
                    parent.mkdir()
                    made.append(parent)
            staged[path] = path.with_name(f".{path.name}.{os.getpid()}")
            staged[path].write_bytes(content)
        for path, draft in staged.items():
            draft.replace(path)
        for path in stale:
            path.unlink()
        staged, made = {}, []
    except OSError as error:
        raise Misuse(f"cannot write {path}: {error.strerror}") from None
    finally:
        for undo in [draft.unlink for draft in staged.values()] + [parent.rmdir for parent in made[::-1]]:
            with contextlib.suppress(OSError):
                undo()
