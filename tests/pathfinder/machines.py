"""Imitation machines: toolkits of tiny libraries in a temporary folder, and a Python that sees no others."""

import functools
import json
import os
import subprocess
import tempfile
import textwrap
from pathlib import Path

from support import run_python

import cupola

# Python imports this as it starts, and so do the children of `cupola doctor`.
_BLINKERS = """
import os, sys
sys.path[:] = [p for p in sys.path if p.startswith({root!r}) or not p.endswith("-packages")]
from cupola.pathfinder import _places, _system
sys.prefix = {root!r} + "/python"
_places.USUAL_FOLDERS = ({root!r} + "/usr/local/cuda", {root!r} + "/usr/local/cuda-*")
_system.CACHE = {root!r} + "/ld.so.cache"
_system.files = lambda name, real=_system.files: [p for p in real(name) if p.startswith({root!r})]
_system.searches_current_directory = lambda: True  # so that a real driver is not left to the loader
"""

_PRELUDE = """
import ctypes, json, os, sys
from cupola.pathfinder import *
from cupola.pathfinder._line import line
load, headers = load_nvidia_dynamic_lib, find_nvidia_header_directory
def failure(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""

_VARIABLES = (
    "CUDA_HOME CUDA_PATH CONDA_PREFIX CUDNN_PATH NCCL_HOME CUPOLA_CUDA CUDA_VISIBLE_DEVICES LD_PRELOAD"
)

_DRIVER = """
int cuInit(unsigned flags) {{ return {status}; }}
int cuDriverGetVersion(int *version) {{ *version = {version}; return {status} == 34 ? 34 : 0; }}
int cuDeviceGetCount(int *count) {{ *count = 1; return 0; }}
int cuDeviceGet(int *device, int ordinal) {{ *device = ordinal; return 0; }}
int cuDeviceGetName(char *name, int size, int device) {{ name[0] = 'G'; name[1] = 0; return 0; }}
int cuDeviceTotalMem_v2(unsigned long *bytes, int device) {{ *bytes = 5ul << 30; return 0; }}
int cuDeviceGetAttribute(int *value, int which, int device) {{
    *value = which == 75 ? {arch} / 10 : which == 76 ? {arch} % 10 : -1;
    return 0;
}}
"""

CRASH = "__attribute__((constructor)) static void start(void) { __builtin_trap(); }"
PARTS = ("nvrtc", "nvJitLink", "cudart", "headers", "nvvm")


@functools.cache
def _compiled(soname, source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "library")
        command = ["cc", "-shared", "-fPIC", "-nostdlib", f"-Wl,-soname,{soname}", "-o", output, *flags]
        subprocess.run([*command, "-xc", "-"], input=source, text=True, check=True)
        return output.read_bytes()


def write(path, content=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def library(path, source="", soname=None, flags=()):
    return write(path, _compiled(soname or path.name, source, *flags))


def for_another_processor(path):
    data = bytearray(path.read_bytes())
    data[18] = 21  # ppc64le
    return write(path, data)


def _install(release, parts, root_of):
    major, minor = map(int, release.split("."))
    for part in parts:
        root = root_of(part)
        if part == "headers":
            version = f"#define CUDART_VERSION {1000 * major + 10 * minor}\n"
            write(root / "include/cuda_runtime_api.h", version.encode())
            for name in ("cuda_runtime.h", "crt/host_config.h", "cuda/std/version"):
                write(root_of(name) / "include" / name)
        elif part == "nvvm":
            library(
                root / "nvvm/lib64" / ("libnvvm.so" if major == 12 else "libnvvm.so.4"), "", "libnvvm.so.4"
            )
            write(root / "nvvm/libdevice/libdevice.10.bc")
        else:
            source = f"int {part}Version(int *a, int *b) {{ *a = {major}; *b = {minor}; return 0; }}"
            library(root / f"lib/lib{part}.so.{major}", source)


class Machine:
    def __init__(self, root):
        self.root = root
        self.site = root / "python/lib/site-packages"
        self.variables = dict.fromkeys(_VARIABLES.split()) | {"LD_LIBRARY_PATH": root / "driver"}
        write(self.site / "sitecustomize.py", _BLINKERS.format(root=str(root)).encode())
        (self.site / "cupola").symlink_to(Path(cupola.__file__).parent)

    def toolkit(self, folder, release, parts=PARTS):
        _install(release, parts, lambda part: self.root / folder)
        return self.root / folder

    def wheels(self, release, parts=PARTS):
        """Returns the folder of the wheel that holds NVRTC."""
        folders_in_12 = {
            "nvrtc": "cuda_nvrtc",
            "nvJitLink": "nvjitlink",
            "nvvm": "cuda_nvcc",
            "crt/host_config.h": "cuda_nvcc",
            "cuda/std/version": "cuda_cccl",
        }

        def root_of(part):
            return (
                self.site / "nvidia" / (folders_in_12.get(part, "cuda_runtime") if release < "13" else "cu13")
            )

        _install(release, parts, root_of)
        return root_of("nvrtc")

    def driver(self, version=13050, status=0, arch=90, folder="driver"):
        source = _DRIVER.format(version=version, status=status, arch=arch)
        return library(self.root / folder / "libcuda.so.1", source)

    def run(self, code, *arguments, check=True, cwd=None, more_path=(), **variables):
        variables = {
            "PYTHONPATH": os.pathsep.join(map(str, (self.site, *more_path))),
            "PYTHONDONTWRITEBYTECODE": None,
            **self.variables,
            **variables,
        }
        return run_python(code, *arguments, check=check, cwd=cwd, **variables)

    def value(self, expression, before="", **options):
        """What an expression gives in a new process there, as JSON. The root is left out of paths."""
        code = f"{_PRELUDE}{textwrap.dedent(before)}\nprint(json.dumps(({expression})))"
        root = json.dumps(f"{self.root}/")[1:-1]
        text = self.run(code, **options).stdout
        return json.loads(text.replace(f"{root}python/lib/site-packages", "site").replace(root, ""))
