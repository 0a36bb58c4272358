"""Prints, as JSON, how Cupola's bindings differ from the upstream that is installed. Run as a script."""

import importlib
import inspect
import json
import re
import sys

MODULES = ("driver", "runtime", "nvrtc", "nvjitlink", "nvvm", "nvfatbin", "cufile", "nvml", "cudla", "utils")


def is_api(name, value):
    """Upstream's modules also hold what they imported, and the classes of nameless structs."""
    is_imported = inspect.ismodule(value) or getattr(value, "__module__", "") in ("typing", "collections.abc")
    return not (name.startswith(("_", "anon_")) or is_imported)


def parameters(function):
    return [(each.name, each.default) for each in inspect.signature(function).parameters.values()]


def compare_fields(name, ours, theirs, count):
    """Follows nameless nested structs through upstream's docstrings, since reading some of its fields crashes."""
    nested = dict(re.findall(r"(\w+) : (anon_\w+)", theirs.__doc__ or ""))
    for field in (field for field in dir(theirs) if not field.startswith("_")):
        count.append(1)
        if not hasattr(ours, field):
            yield f"{name}.{field}"
        elif field in nested:
            inner = getattr(sys.modules[theirs.__module__], nested[field])
            yield from compare_fields(f"{name}.{field}", type(getattr(ours(), field)), inner, count)


def compare(name, ours, theirs, count):
    if hasattr(theirs, "__members__"):
        count += [1] * len(theirs.__members__)
        yield from (f"{name}.{k}" for k, v in theirs.__members__.items() if ours.__members__.get(k) != int(v))
    elif isinstance(theirs, type) and issubclass(theirs, Exception):
        if not {base.__name__ for base in theirs.__mro__} <= {base.__name__ for base in ours.__mro__}:
            yield f"{name} bases"
    elif isinstance(theirs, type):
        if hasattr(theirs, "__len__") != hasattr(ours, "__len__"):
            yield f"{name} length"
        yield from compare_fields(name, ours, theirs, count)
    elif callable(theirs):
        if parameters(ours) != parameters(theirs):
            yield f"{name}()"
    elif ours != theirs:
        yield f"{name} value"


def main():
    differences, count = [], []
    for module in MODULES:
        try:
            theirs = importlib.import_module(f"cuda.bindings.{module}")
        except ModuleNotFoundError:  # cudla, on the 12 line
            continue
        ours = importlib.import_module(f"cupola.bindings.{module}")
        for name in dir(theirs):
            if is_api(name, value := getattr(theirs, name)):
                count.append(1)
                found = compare(name, getattr(ours, name), value, count) if hasattr(ours, name) else [name]
                differences += [f"{module}.{difference}" for difference in found]
    version = sys.modules["cuda.bindings"].__version__
    json.dump({"version": version, "compared": len(count), "differences": differences}, sys.stdout)


main()
