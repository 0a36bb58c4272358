"""`generate` and `check`. Both raise Misuse if they can give no verdict."""

import contextlib
import importlib.util
from pathlib import Path

from . import _folder, _snapshot
from ._compare import Comparison
from ._package import Package, Reading, Settings
from ._report import Finding, Misuse, Report
from ._snapshot import Snapshot


def _prepare(name: str, folder: Path) -> list[Path]:
    """The snapshots that the folder holds."""
    if importlib.util.find_spec("Cython") is None:
        raise Misuse("Cython is needed to read .pxd files: pip install 'cupola[abi]'")
    if not _is_module_name(name):
        raise Misuse(f"{name!r} is not a name that `import` takes, such as scipy.linalg")
    return _folder.files_in(folder)


def _is_module_name(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _errors(module: str, reading: Reading) -> list[Finding]:
    return [Finding(module, "", error) for error in (reading.error, reading.pxd_error) if error]


def _if_sound(path: Path) -> Snapshot:
    with contextlib.suppress(Misuse):
        return _snapshot.load(path)
    return {}


def _needs_pxd(snapshot: Snapshot) -> bool:
    has_fields = any("fields" in struct for struct in snapshot.get("structs", {}).values())
    return has_fields or any(snapshot.get(section) for section in ("declarations", "enums", "typedefs"))


def _record(package: Package, folder: Path, had_pxd: set[str], report: Report) -> dict[Path, bytes]:
    """A module in `had_pxd` keeps its snapshot if its .pxd file can no longer be read."""
    contents = {}
    for module in package.modules:
        reading = package.read(module, {})
        if reading.error or (reading.pxd_error and module in had_pxd):
            report.problems += _errors(module, reading)
            continue
        if reading.pxd_error:  # no client can cimport it either; SciPy ships such files
            report.notes.append(Finding(module, "", f"{reading.pxd_error}; it is left out"))
        if any(reading.sections.values()):
            contents[_folder.path_of(module, package, folder)] = _snapshot.encode(module, reading.sections)
            report.modules.append(module)
    return contents


def generate(name: str, folder: Path, settings: Settings, force: bool) -> Report:
    """Write a snapshot of each module that has an ABI."""
    existing = _prepare(name, folder)
    if existing and not force:
        raise Misuse(f"{folder} already holds snapshots, such as {existing[0]}; pass --force to replace them")
    report, old = Report(), {path: _if_sound(path) for path in existing}
    with contextlib.ExitStack() as cleanup:
        package = Package(name, settings, cleanup)
        modules = {path: _folder.module_of(path, old[path], package, folder) for path in old}
        contents = _record(package, folder, {modules[path] for path in old if _needs_pxd(old[path])}, report)
    if not contents and not report.problems:
        why = report.notes[0] if report.notes else "it has no __pyx_capi__, cdef class or .pxd declaration"
        raise Misuse(f"{name} has no ABI to record: {why}")

    stale, failed = [], {problem.module for problem in report.problems}
    for path in sorted(old.keys() - contents.keys()):
        module = modules[path]
        # One that names no module may be another package's, unless its module has just been recorded.
        owner = old[path].get("module", module if old[path] and module in report.modules else None)
        if module in failed or settings.excludes(module) or owner != module:
            report.notes.append(Finding(module, "", f"{path} is left as it was"))
        else:
            stale.append(path)
            report.notes.append(Finding(module, "", f"{path} is out of date, and is removed"))
    _folder.write(contents, stale)
    return report


def _by_module(
    loaded: dict[Path, Snapshot], package: Package, folder: Path, settings: Settings
) -> dict[str, Snapshot]:
    paths: dict[str, Path] = {}
    for path, snapshot in loaded.items():
        module = _folder.module_of(path, snapshot, package, folder)
        if not _is_module_name(module):
            raise Misuse(f"{path} is not named after a module")
        if module in paths:
            raise Misuse(f"both {paths[module]} and {path} are snapshots of {module}; remove one")
        if not settings.excludes(module) and (package.is_package or module == package.name):
            paths[module] = path
    if not paths:
        raise Misuse(f"{folder} leaves no snapshot of {package.name} to check")
    return {module: loaded[path] for module, path in paths.items()}


def _check_module(module: str, old: Snapshot, reading: Reading, report: Report) -> None:
    if not old:
        report.notes += _errors(module, reading)
        if any(reading.sections.values()):
            report.additions.append(Finding(module, "", "new module"))
    elif not reading.exists:
        report.problems.append(Finding(module, "", "the module has gone"))
    elif reading.error:
        report.problems += _errors(module, reading)
    else:
        if _needs_pxd(old) and not reading.has_pxd:
            report.problems.append(Finding(module, "", reading.pxd_error or "its .pxd file has gone"))
        else:
            report.notes += _errors(module, reading)
        comparison = Comparison(old, reading.sections, reading.has_pxd)
        report.problems += [Finding(module, *found) for found in comparison.breaks]
        report.additions += [Finding(module, *found) for found in comparison.additions]


def check(name: str, folder: Path, settings: Settings) -> Report:
    """Compare the installed package with the snapshots."""
    loaded = {path: _snapshot.load(path) for path in _prepare(name, folder)}
    if not loaded:
        raise Misuse(f"there are no {_folder.SUFFIX} files in {folder}; `cupola abi generate` writes them")
    with contextlib.ExitStack() as cleanup:
        package = Package(name, settings, cleanup)
        snapshots = _by_module(loaded, package, folder, settings)
        report = Report(sorted(snapshots))
        for module in sorted({*snapshots, *package.modules}):
            old = snapshots.get(module, {})
            _check_module(module, old, package.read(module, old), report)

    for findings in (report.problems, report.additions):
        findings[:] = [finding for finding in findings if not settings.excludes(finding.subject)]
    if others := [old["module"] for module, old in snapshots.items() if old.get("module", module) != module]:
        report.notes.append(
            Finding(name, "", f"the snapshots were made of other modules, such as {others[0]}")
        )
    if any("version" not in old for old in snapshots.values()):
        report.notes.append(Finding(name, "", "a snapshot with no version lacks methods, enums and typedefs"))
    return report
