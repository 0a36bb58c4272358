"""The `cuda` package itself, for an environment in which nothing else provides it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Folders(Sequence[str]):
    """Follows `sys.path`, as any namespace does, so that a `cuda.tile` that is added later is found."""

    def _now(self) -> list[str]:
        spec = PathFinder.find_spec("cuda")
        return list(spec.submodule_search_locations or ()) if spec else []

    def __getitem__(self, index: Any) -> Any:
        return self._now()[index]

    def __len__(self) -> int:
        return len(self._now())

    def __repr__(self) -> str:
        return repr(self._now())


def find_spec(asker: object) -> ModuleSpec:
    for finder in sys.meta_path:
        if finder is not asker and hasattr(finder, "find_spec") and (spec := finder.find_spec("cuda", None)):
            return spec
    spec = ModuleSpec("cuda", None)
    spec.submodule_search_locations = _Folders()  # type: ignore[assignment]
    return spec
