"""The one way up: from a resource to its Device, and to the parts of core that load on first use."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from ... import _engine

if TYPE_CHECKING:
    from .._device import Device

_device_class: type[Device]


def register_device(cls: type[Device]) -> None:
    global _device_class
    _device_class = cls


def device(device_id: Device | int | None = None) -> Device:
    return _device_class(device_id)


def module(name: str) -> Any:
    """A module of core, such as "graph"."""
    full_name = f"{__name__.rsplit('.', 2)[0]}.{name}"
    # Python would lock the module before its package, and a thread that imports the package does the reverse.
    __import__(full_name.rpartition(".")[0])
    __import__(full_name)
    return sys.modules[full_name]


def on_first_use(host: str, names: dict[str, str], packages: tuple[str, ...] = ()) -> None:
    """Has the module `host` serve `packages`, and the space-separated `names` of each module of core."""
    homes = {name: home for home, listed in names.items() for name in listed.split()}
    known = vars(sys.modules[host])

    def find(name: str) -> Any:
        if name in packages:
            return module(name)
        if name not in homes:
            raise AttributeError(f"module {host!r} has no attribute {name!r}")
        return known.setdefault(name, getattr(module(homes[name]), name))

    known.update(__getattr__=find, __dir__=lambda: sorted({*known, *homes, *packages}))
    sys.modules[host].__class__ = _engine.LazyModule
