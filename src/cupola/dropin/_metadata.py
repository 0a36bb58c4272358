"""What `importlib.metadata` is told about the distributions that Cupola stands in for."""

import importlib
import importlib.metadata
from pathlib import Path
from typing import Any


class StandIn(importlib.metadata.Distribution):
    """Has the version that the package's `__version__` gives, and no files."""

    def __init__(self, name: str) -> None:
        self._name = name

    def read_text(self, filename: str) -> str | None:
        if filename != "METADATA":
            return None
        version = importlib.import_module(self._name.replace("cuda-", "cupola.")).__version__
        return f"Metadata-Version: 2.1\nName: {self._name}\nVersion: {version}\nSummary: Served by Cupola\n"

    def locate_file(self, path: Any) -> Path:
        return Path(__file__).parents[2].joinpath(path)
