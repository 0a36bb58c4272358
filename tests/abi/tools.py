"""Writes small packages, and runs `cupola abi` on them."""

import contextlib
import io
import json
import re
import sys
import textwrap
from typing import NamedTuple

from cupola.cli import main

# Source for a module that exports C functions from Python: `export(f="int (int)")`.
EXPORT = """
import ctypes

_new = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(("PyCapsule_New", ctypes.pythonapi))
_double = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda x: 2 * x)
_names = []
__pyx_capi__ = {}

def export(**signatures):
    for name, signature in signatures.items():
        _names.append(signature.encode())
        __pyx_capi__[name] = _new(ctypes.cast(_double, ctypes.c_void_p), _names[-1], None)

"""


def release(text, which):
    """Source in which `<<old|new>>` marks each change, as it is in release 0 or 1."""
    return re.sub(r"<<(.*?)\|(.*?)>>", lambda match: match[which + 1], textwrap.dedent(text), flags=re.S)


def write(root, files, which=0):
    """A file that comes out as the word ABSENT is not written."""
    for name, text in files.items():
        if (content := release(text, which)) != "ABSENT":
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(content)
    return root


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def lines(self, key):
        return [f"{'.'.join(filter(None, [f['module'], f['name']]))}: {f['message']}" for f in self.json[key]]


def abi(root, *words):
    """Runs the command with the packages under `root` installed."""
    out, err = io.StringIO(), io.StringIO()
    sys.path.insert(0, str(root))
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = main(["abi", *map(str, words)])
    except SystemExit as stop:
        status = stop.code
    finally:
        sys.path.remove(str(root))
    return Result(status, out.getvalue(), err.getvalue())


def compare(folder, files, *options):
    """Records release 0 of `pkg`, and checks release 1 against it. ROOT in an option is the release's folder."""

    def run(action, which):
        root = write(folder / str(which), files, which)
        words = [option.replace("ROOT", str(root)) for option in options]
        return abi(root, action, "pkg", folder / "abi", "--json", *words)

    made = run("generate", 0)
    assert (made.status, made.json["notes"]) == (0, []), made.out
    return run("check", 1)
