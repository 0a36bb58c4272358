"""Builds fake_machine.c, and steers it."""

import ctypes
import pathlib
import subprocess

from generator import model
from generator.wheels import fetch_headers

DRIVER = "999.65.06"  # which no real machine has

_VARIABLES = {
    **dict.fromkeys(
        ("status", "gpus", "inits", "sets", "waits", "quiet_waits", "freed_in_wait"), ctypes.c_int
    ),
    "answer": ctypes.c_longlong,
    "event": ctypes.c_uint64,
    "changed": ctypes.c_char * 256,
    "failing": ctypes.c_char * 64,
    "process_name": ctypes.c_char * 256,
    "system_events": ctypes.c_uint64 * 8,
    "uuids": ctypes.c_char * 48 * 6,
}


def build(folder):
    """Without a soname, so that loading it here does not stand in for the real library in other tests."""
    pins = [pin for pin in model.read_sources(model.MODEL)["lines"]["13"] if "nvml" in pin]
    include = fetch_headers(pins, model.MODEL.parent / "build" / "headers")[0]
    source, path = pathlib.Path(__file__).with_name("fake_machine.c"), folder / "libnvidia-ml.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", "-Werror", f"-I{include}", source, "-o", path], check=True)
    return path


class Machine:
    """The loader's Provider for the fake. Each of its variables is an attribute, less `fake_`."""

    def __init__(self, path):
        self.path, self.lacks = path, set()
        self._library = ctypes.CDLL(str(path))
        vars(self).update(
            {name: kind.in_dll(self._library, f"fake_{name}") for name, kind in _VARIABLES.items()}
        )
        self._first = {name: bytes(getattr(self, name)) for name in _VARIABLES}

    def restore(self):
        for name, data in self._first.items():
            ctypes.memmove(ctypes.byref(getattr(self, name)), data, len(data))

    def fail(self, prefix, status):
        self.failing.value, self.status.value = prefix.encode(), status

    def address(self, name, symbol):
        found = None if symbol in self.lacks else getattr(self._library, symbol, None)
        return ctypes.cast(found, ctypes.c_void_p).value

    def describe(self):
        return "the fake lacks it"
