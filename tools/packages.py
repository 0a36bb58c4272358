"""Checks the sdist and the wheel: what they hold, and that the demo runs once they are installed."""

import argparse
import fnmatch
import itertools
import os
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIMIT = 2 * 2**20  # bytes, for each package
_BUILT = (
    "_engine.*so",
    "_cython.*so",
    "bindings/_tables/driver.table",
    "bindings/driver.pyi",
    "bindings/checked/driver.pyi",
    "bindings/_pxd/12/*cydriver.pxd",
    "bindings/_pxd/13/*cydriver.pxd",
)


def tracked(*places: str) -> list[str]:
    listed = subprocess.check_output(["git", "ls-files", "-z", "--", *places], cwd=ROOT)
    return [name for name in os.fsdecode(listed).split("\0") if (ROOT / name).is_file()]


def faults(package: Path) -> Iterator[str]:
    """What is wrong with a wheel or an sdist."""
    if (size := package.stat().st_size) >= LIMIT:
        yield f"has {size:,} bytes, and must stay under {LIMIT:,}"
    if package.suffix == ".whl":
        with zipfile.ZipFile(package) as wheel:
            names = wheel.namelist()
            modules = fnmatch.filter(names, "*.so")
            yield from (f"{name} is not stripped" for name in modules if b".symtab\0" in wheel.read(name))
        needed = [name.removeprefix("src/") for name in tracked("src")]
        yield from (f"lacks cupola/{name}" for name in _BUILT if not fnmatch.filter(names, f"cupola/{name}"))
    else:
        with tarfile.open(package) as sdist:
            names = [name.partition("/")[2] for name in sdist.getnames()]
        needed = tracked("src", "native", "model", "generator", "CMakeLists.txt", "LICENSE")
    yield from (f"lacks {name}" for name in sorted(set(needed) - set(names)))


def _check_contents(packages: list[Path]) -> bool:
    sound = True
    for package in packages:
        found = list(faults(package))
        print(f"{package.name}: {package.stat().st_size / 2**20:.2f} MiB", *found, sep="\n  ")
        sound &= not found
    return sound


def _demo_runs(url: str, line: int) -> bool:
    """In a new environment, away from the checkout and from any setting that could choose the line."""
    settings = {k: v for k, v in os.environ.items() if not k.startswith(("CUPOLA_CUDA", "PYTHONPATH"))}
    with tempfile.TemporaryDirectory() as folder:
        python = f"{folder}/bin/python"
        pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
        commands = [
            [sys.executable, "-m", "venv", "--without-pip", folder],
            [*pip, f"cupola[cu{line}] @ {url}"],
            [f"{folder}/bin/cupola", "demo"],
            [python, "-c", f"from cupola.bindings import nvrtc; assert nvrtc.nvrtcVersion()[1] == {line}"],
        ]
        print(f"\ncupola[cu{line}] from {url}", flush=True)
        return all(subprocess.call(command, cwd=folder, env=settings) == 0 for command in commands)


def _check_installs(wheels: list[Path]) -> bool:
    urls = [*(wheel.resolve().as_uri() for wheel in wheels), f"git+{ROOT.as_uri()}"]
    return all(itertools.starmap(_demo_runs, itertools.product(urls, (12, 13))))


def main() -> int:
    checks = {"contents": _check_contents, "installs": _check_installs}
    parser = argparse.ArgumentParser(prog="python -m tools.packages", description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("packages", type=Path, nargs="+")
    options = parser.parse_args()
    if missing := [package for package in options.packages if not package.is_file()]:
        parser.error(f"there is no file {missing[0]}; run `make dist`")
    return 0 if checks[options.check](options.packages) else 1


if __name__ == "__main__":
    sys.exit(main())
