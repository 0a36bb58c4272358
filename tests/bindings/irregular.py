"""Puts irregular.c in the place of the driver and the runtime."""

import contextlib
import ctypes
import functools
import pathlib
import subprocess
import tempfile
from unittest import mock

import pytest

from cupola.bindings import _loader
from cupola.bindings._library import library
from cupola.pathfinder import find_nvidia_header_directory


class StandIn:
    def __init__(self):
        source = pathlib.Path(__file__).with_name("irregular.c")
        include = find_nvidia_header_directory("cudart")
        with tempfile.TemporaryDirectory() as folder:
            built = f"{folder}/irregular.so"
            flags = ["-shared", "-fPIC", "-w", "-Wl,-Bsymbolic", f"-I{include}"]
            subprocess.run(["cc", *flags, source, "-o", built], check=True)
            self._loaded = ctypes.CDLL(built)
        self.run_queued = self._loaded.run_queued

    def seen(self):
        return ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(self._loaded, "seen"))).decode()

    def skip_without(self, symbol):
        if not hasattr(self._loaded, symbol):
            pytest.skip(f"the installed headers are older than {symbol}")

    def address(self, name, symbol):
        if not hasattr(self._loaded, "cudaMalloc") and name.startswith("cuda"):
            pytest.skip("the runtime's headers are not all in one folder")
        return ctypes.cast(getattr(self._loaded, symbol, None), ctypes.c_void_p).value

    def describe(self):
        return "this is irregular.c"


_stand_in = functools.cache(StandIn)


@contextlib.contextmanager
def standing_in():
    def forget():
        library("driver").forget_addresses()
        library("runtime").forget_addresses()

    with (
        mock.patch.dict(_loader._providers, driver=_stand_in(), runtime=_stand_in()),
        mock.patch.object(_loader, "_initialized_in", _loader._initialized_in),
    ):
        forget()
        try:
            yield _stand_in()
        finally:
            forget()
