"""Says whose modules `cuda.bindings`, `cuda.core` and `cuda.pathfinder` are."""

import importlib.metadata

from ... import dropin
from ...dropin import _environment
from ...dropin._finder import PACKAGES
from ...dropin._metadata import StandIn
from .probes import Facts


def facts() -> Facts:
    upstream = {}
    for name in (f"cuda-{package}" for package in PACKAGES):
        for found in importlib.metadata.distributions(name=name):
            if not isinstance(found, StandIn):
                upstream[name] = found.version
                break
    if not dropin.is_installed():
        return {"served_by": "upstream" if upstream else None, "through": None, "upstream": upstream}
    if _environment.enabled_by():
        through = "cupola enable"
    else:
        through = "cupola run" if _environment.is_under_run() else "cupola.dropin.install()"
    return {"served_by": "cupola", "through": through, "upstream": upstream}
