"""No test here can change a real GPU: it gets either the fake, or a real NVML that has no setters."""

import gc
import re

import pytest
from system.machine import Machine, build

from cupola.bindings import _loader
from cupola.bindings._library import library
from cupola.core.system._events import Listener
from cupola.core.system._queries import initialize

_READS = re.compile(
    r"nvml((Device|System)(Get|Is)\w+|DeviceValidateInforom|Init_v2|ErrorString"
    r"|(System)?EventSet(Create|Wait|Wait_v2|Free)|(Device|System)RegisterEvents)"
)


class _ReadOnly(_loader.SharedObject):
    def address(self, name, symbol):
        assert _READS.fullmatch(symbol), f"{symbol} might change a real GPU"
        return super().address(name, symbol)


@pytest.fixture(scope="session")
def fake_library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("machine"))


def _use(provider, monkeypatch):
    monkeypatch.setitem(_loader._providers, "nvml", provider)
    library("nvml").forget_addresses()
    initialize.cache_clear()


@pytest.fixture(autouse=True)
def machine(request, monkeypatch):
    on_gpu = request.node.get_closest_marker("gpu")
    provider = _ReadOnly("nvml") if on_gpu else Machine(request.getfixturevalue("fake_library"))
    _use(provider, monkeypatch)
    yield provider
    if not on_gpu:
        if provider.sets.value:  # as after a failure; later, the real library would be asked to free them
            for listener in (each for each in gc.get_objects() if issubclass(type(each), Listener)):
                listener.close()
        provider.restore()
    _use(provider, monkeypatch)
