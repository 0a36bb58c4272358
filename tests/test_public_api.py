"""The public API only grows. samples/public_api.txt records it: names, parameters, defaults and flags.

After adding to the API, run this file to record that. It refuses to record a break.
The bindings' struct fields and enum members are left to the audit, which holds them to the headers.
"""

import argparse
import importlib
import inspect
import sys
from pathlib import Path

import pytest
from signatures import parameters, plain, takes_the_same

from cupola import cli

RECORD = Path(__file__).parent / "samples" / "public_api.txt"
CORE = ["", ".checkpoint", ".graph", ".system", ".system.exceptions", ".system.typing", ".texture", ".typing", ".utils"]  # fmt: skip
WITH_MEMBERS = [
    *(f"core{name}" for name in CORE),
    "pathfinder",
    "dropin",
    "bindings.utils",
    "bindings.checked",
]
BINDINGS = ["cudla", "cufile", "driver", "nvfatbin", "nvjitlink", "nvml", "nvrtc", "nvvm", "runtime"]


class Other:
    """Stands for a default that is not a literal."""

    def __repr__(self):
        return "..."


def described(value):
    found = parameters(value) if callable(value) else None
    if found is None:
        return ""

    def bare(each):
        default = plain(each.default)
        is_literal = default is each.empty or type(default) in (type(None), bool, int, float, str, tuple)
        return each.replace(annotation=each.empty, default=default if is_literal else Other())

    return str(inspect.Signature(list(map(bare, found))))


def members(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("cupola")]
    names = {name for base in own for name in (*vars(base), *vars(base).get("__annotations__", ()))}
    return sorted(name for name in names if name[0] != "_")


def flags(words, parser):
    yield " ".join(words)
    for action in parser._actions:
        yield from (" ".join([*words, flag]) for flag in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from flags([*words, name], inner)


def today():
    found = {}
    for module_name in (*WITH_MEMBERS, *(f"bindings.{name}" for name in BINDINGS)):
        module, has_members = importlib.import_module(f"cupola.{module_name}"), module_name in WITH_MEMBERS
        for name in module.__all__:
            value, full = getattr(module, name), f"{module_name}.{name}"
            is_plain_class = inspect.isclass(value) and (not has_members or hasattr(value, "__members__"))
            found[full] = "" if is_plain_class else described(value)
            if has_members and inspect.isclass(value):
                listed = getattr(value, "__members__", None) or members(value)
                found |= {f"{full}.{each}": described(getattr(value, each, None)) for each in listed}
    for command in cli._COMMANDS:
        parser, module = (
            argparse.ArgumentParser(add_help=False),
            importlib.import_module(f"cupola.cli._{command}"),
        )
        getattr(module, "add_arguments", id)(parser)
        found |= dict.fromkeys(flags(["cupola", command], parser), "")
    return found


def recorded():
    rows = (line.partition("(") for line in RECORD.read_text().splitlines())
    return {name: bracket + rest for name, bracket, rest in rows}


def breaks(old, new):
    def function(text):
        return eval(f"lambda {text[1:-1]}: 0")

    for name, text in old.items():
        if name not in new:
            yield f"{name} has gone"
        elif (
            text
            and text != new[name]
            and not (new[name] and takes_the_same(function(new[name]), function(text)))
        ):
            yield f"{name}{text} is now {name}{new[name]}"


@pytest.mark.skipif("os.environ.get('CUPOLA_CUDA') == '12'", reason="the record is of the 13 line")
def test_the_public_api_is_as_recorded():
    old, new = recorded(), today()
    assert list(breaks(old, new)) == []
    assert new.keys() == old.keys(), "record the additions: PYTHONPATH=tests python tests/test_public_api.py"


def test_a_break_is_told_from_an_addition():
    old = {"a": "(x, y=1)", "b": "(x, y=1)", "c": "(x)", "d": "(x=1)", "e": "", "f": "(x, *, y=...)"}
    new = {"a": "(x, y=1, z=2)", "b": "(x, y=2)", "c": "(x, y)", "d": "(*, x=1)", "f": "(x, y=...)", "g": ""}
    assert [line[0] for line in breaks(old, new)] == ["b", "c", "d", "e"]


if __name__ == "__main__":
    if found := list(breaks(recorded(), now := today())):
        sys.exit("\n".join(found))
    RECORD.write_text("".join(f"{name}{text}\n" for name, text in sorted(now.items())))
