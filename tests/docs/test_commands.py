"""The commands that the pages show are not run, but their names, flags, targets, extras and files are real."""

import functools
import importlib.util
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from docs.pages import PAGES
from support import ROOT

from docs import pages
from tools.manual import reference

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
TARGETS = re.search(r"^\.PHONY:(.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1].split()
OTHER_PROGRAMS = {"apt-get", "cd", "compute-sanitizer", "export", "git", "micromamba", "mpiexec"}
VARIABLE = re.compile(r"(\w+)=")


@functools.cache
def parsers():
    return {parser.prog: parser for parser in reference.parsers()}


@functools.cache
def variables():
    """Those that Cupola or its tests read."""
    paths = {*ROOT.glob("src/**/*.py"), *ROOT.glob("tests/**/*.py")} - {Path(__file__)}
    return {name for path in paths for name in re.findall(r"CUPOLA_\w+", path.read_text())}


def commands(page):
    """The lines of its shell blocks, and what its prose has in backquotes that starts as one of ours."""
    for sample in pages.read(page):
        lines = sample.code.replace("\\\n", " ").splitlines()
        if sample.language in ("sh", "bash", "shell"):
            yield from filter(str.strip, lines)
        elif sample.language == "console":
            yield from (line[2:] for line in lines if line.startswith("$ "))
    quoted = re.findall(r"`((?:\w+=\w+ )*(?:cupola|make|pytest|python -m) [^`]+)`", page.read_text())
    yield from (each for each in quoted if not re.fullmatch(r"cupola \w+ \d+", each))  # a format's magic line


def flags(words):
    return [word.partition("=")[0] for word in words if re.match(r"--?[a-zA-Z]", word)]


def cupola_faults(words, config):
    if words[0] == "run":
        return python_faults(words[1:], config)
    if words[0] == "COMMAND":
        return []
    parser = parsers().get(" ".join(["cupola", *words[:2]])) or parsers().get(f"cupola {words[0]}")
    if parser is None:
        return words[:1]
    choices = [action.choices for action in parser._actions if action.choices and not action.option_strings]
    unknown = [word for word, known in zip(words[1:], choices, strict=False) if word not in known]
    return unknown + [flag for flag in flags(words) if flag not in parser._option_string_actions]


def python_faults(words, config):
    if words[:1] != ["-m"]:
        return []
    module, *rest = words[1:]
    if module in ("cupola", "pytest", "pip"):
        return faults(shlex.join(words[1:]), config)
    if not (spec := importlib.util.find_spec(module)):
        return [module]
    source = Path(spec.origin.replace("__init__.py", "__main__.py")).read_text()
    return [flag for flag in flags(rest) if f'"{flag}"' not in source]


def faults(line, config):
    """The words of a command line that stand for nothing."""
    words = shlex.split(line, comments=True)
    found = [name for name in re.findall(r"CUPOLA_\w+(?==)", line) if name not in variables()]
    found += [
        word for word in words if re.match(r"(tests|examples)/[^$]*$", word) and not any(ROOT.glob(word))
    ]
    while words and VARIABLE.match(words[0]):
        words.pop(0)
    program, *rest = words or ["export"]
    match program.removeprefix(".venv/bin/"):
        case "cupola":
            return found + cupola_faults(rest, config)
        case "python":
            return found + python_faults(rest, config)
        case "make":
            return found + [word for word in rest if word not in TARGETS and not VARIABLE.match(word)]
        case "pytest":
            return found + [
                flag for flag in flags(rest) if flag not in config._parser.optparser._option_string_actions
            ]
        case "pip":
            extras = re.findall(r"\w+", " ".join(re.findall(r"\[(.*?)\]", " ".join(rest))))
            return found + [name for name in extras if name not in PROJECT["optional-dependencies"]]
    return found + [program] * (program not in OTHER_PROGRAMS and not (ROOT / program).is_file())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_are_real(page, pytestconfig):
    assert {line: found for line in commands(page) if (found := faults(line, pytestconfig))} == {}


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("cupola docter", "docter"),
        ("cupola cache empty", "empty"),
        ("cupola run -m cupola abi check a b --force", "--force"),
        ("CUPOLA_DEVICE=cpu python a.py", "CUPOLA_DEVICE"),
        ("python -m benchmarks --plot a.svg", "--plot"),
        ("make manual ARGS=-q", "manual"),
        ("pytest --cuda-device=cpu", "--cuda-device"),
        ("pytest tests/nothing.py", "tests/nothing.py"),
        ("pip install '.[cu11]'", "cu11"),
        ("pyhton a.py", "pyhton"),
    ],
)
def test_a_wrong_command_is_found(line, word, pytestconfig):
    assert faults(line, pytestconfig) == [word]
