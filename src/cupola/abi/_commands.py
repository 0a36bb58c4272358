"""`generate` and `check`. Both raise Misuse if they can give no verdict."""

import contextlib
import importlib.util
from pathlib import Path

from . import _folder, _snapshot
from ._child import Child
from ._compare import Comparison
from ._package import Package, Reading, Settings
from ._report import Finding, Misuse, Report
from ._snapshot import Snapshot


def _prepare(name: str, folder: Path) -> list[Path]:
    if importlib.util.find_spec("Cython") is None:
        raise Misuse("Cython is needed to read .pxd files: pip install 'cupola[abi]'")
    if not all(part.isidentifier() for part in name.split(".")):
        raise Misuse(
            f"{name!r} is not a package's name; give the name that `import` takes, as in scipy.linalg"
        )
    return _folder.files_in(folder)


def _errors(module: str, reading: Reading) -> list[Finding]:
    return [Finding(module, "", error) for error in (reading.import_error, reading.pxd_error) if error]


def _if_sound(path: Path) -> Snapshot:
    with contextlib.suppress(Misuse):
        return _snapshot.load(path)
    return {}


def _needs_pxd(snapshot: Snapshot) -> bool:
    return any(snapshot.get(section) for section in ("declarations", "enums", "typedefs")) or any(
        "fields" in struct for struct in snapshot.get("structs", {}).values()
    )


def generate(name: str, folder: Path, settings: Settings, force: bool) -> Report:
    """Write a snapshot of each module that has an ABI."""
    existing = _prepare(name, folder)
    if existing and not force:
        raise Misuse(f"{folder} already holds snapshots, such as {existing[0]}; pass --force to replace them")
    report, contents = Report(), {}
    with Child(settings.timeout) as child:
        package = Package(name, child, settings)
        for module in package.modules:
            reading = package.read(module, {})
            path = _folder.path_of(module, name, package.is_package, folder)
            if reading.import_error or (reading.pxd_error and _needs_pxd(_if_sound(path))):
                report.problems += _errors(module, reading)
                continue
            if reading.pxd_error:  # no client can cimport it either; SciPy ships such files
                report.notes.append(
                    Finding(module, "", f"{reading.pxd_error}; its declarations are not recorded")
                )
            if any(reading.sections.values()):
                contents[path] = _snapshot.encode(module, reading.sections)
                if len(contents[path]) > _snapshot.MAX_BYTES:
                    limit = _snapshot.MAX_BYTES >> 20
                    raise Misuse(
                        f"the snapshot of {module} would be over {limit} MiB; leave it out with --exclude"
                    )
                report.modules.append(module)
    if not contents and not report.problems:
        raise Misuse(
            f"{name} has no ABI to record: no __pyx_capi__ table, cdef class or declaration in a .pxd"
        )

    stale, failed = [], {problem.module for problem in report.problems}
    for path in existing:
        if path not in contents:
            module = _folder.module_of(path, name, package.is_package, folder)
            if (
                module not in failed
                and not settings.excludes(module)
                and _if_sound(path).get("module") == module
            ):
                stale.append(path)
                report.notes.append(Finding(module, "", f"has no ABI now, so {path} is removed"))
            else:
                report.notes.append(Finding(module, "", f"{path} is left as it was"))
    _folder.write(contents, stale)
    return report


def _check_module(module: str, old: Snapshot, reading: Reading, report: Report) -> None:
    if not reading.exists:
        report.problems.append(Finding(module, "", "the module has gone"))
        return
    if reading.import_error:
        report.problems += _errors(module, reading)
        return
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
        raise Misuse(
            f"there are no {_folder.SUFFIX} files in {folder}; write them with `cupola abi generate`"
        )
    report = Report()
    with Child(settings.timeout) as child:
        package = Package(name, child, settings)
        paths: dict[str, Path] = {}
        for path in loaded:
            module = _folder.module_of(path, name, package.is_package, folder)
            if not all(part.isidentifier() for part in module.split(".")):
                raise Misuse(f"{path} is not named after a module")
            if module in paths:
                raise Misuse(f"both {paths[module]} and {path} are snapshots of {module}; remove one")
            if not settings.excludes(module) and (package.is_package or module == name):
                paths[module] = path
        if not paths:
            raise Misuse(f"{folder} leaves no snapshot of {name} to check")

        for module in sorted({*paths, *package.modules}):
            if module in paths:
                report.modules.append(module)
                _check_module(
                    module, loaded[paths[module]], package.read(module, loaded[paths[module]]), report
                )
            else:
                reading = package.read(module, {})
                report.notes += _errors(module, reading)
                if any(reading.sections.values()):
                    report.additions.append(Finding(module, "", "new module"))

    for module, path in paths.items():
        if (recorded := loaded[path].get("module", module)) != module:
            report.notes.append(
                Finding(module, "", f"was compared with a snapshot of {recorded}, as are others like it")
            )
            break
    if any("version" not in loaded[path] for path in paths.values()):
        advice = (
            "a snapshot without a version records no methods, enums or typedefs, so those were not compared"
        )
        report.notes.append(Finding(name, "", advice))
    return report
