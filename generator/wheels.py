"""Fetches the pinned header wheels."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path


def fetch_headers(requirements: list[str], cache: Path) -> list[Path]:
    """One include folder per requirement, downloaded unless `cache` has it."""
    return [_fetch(requirement, cache / requirement.replace("==", "-")) for requirement in requirements]


def _fetch(requirement: str, folder: Path) -> Path:
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--dest", scratch, requirement], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(scratch, [name for name in wheel.namelist() if "/include/" in name])
        next(Path(scratch).glob("nvidia/*/include")).rename(folder)
    return folder
