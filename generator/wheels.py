"""Fetches the pinned header wheels."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from .model import MODEL


def fetch_headers(requirements: list[str], cache: Path) -> list[Path]:
    """One include folder per requirement, downloaded unless `cache` has it; and the shims, last."""
    return [*(_fetch(pin, cache / pin.replace("==", "-")) for pin in requirements), MODEL / "shims"]


def _fetch(requirement: str, folder: Path) -> Path:
    if folder.is_dir():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        pin, _, platform = requirement.partition("@")
        subprocess.run(
            [*pip, *(["--platform", platform] if platform else []), "--dest", scratch, pin], check=True
        )
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            for name in wheel.namelist():
                if (header := name.partition("/include/")[2]) and not header.endswith("/"):
                    target = Path(scratch, "include", header)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(wheel.read(name))
        Path(scratch, "include").rename(folder)
    return folder
