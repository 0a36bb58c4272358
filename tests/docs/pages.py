"""Reads the code samples of a Markdown page, and runs them. docs/contributing.md has the notation."""

import contextlib
import io
import re
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_PIECE = re.compile(
    r"^ *(?:(?P<fence>```+|~~~+) *(?P<language>\w*)[^\n]*\n(?P<shown>.*?)^ *(?P=fence)$"
    r"|<!-- *(?P<word>[a-z ]+?)(?::|\n| *(?=-->))(?P<hidden>.*?)-->)",
    re.MULTILINE | re.DOTALL,
)
_PYTHON = ("python", "py", "python3", "pycon")


@dataclass
class Sample:
    page: Path
    line: int
    language: str
    code: str
    needs: frozenset[str] = frozenset()
    process: dict[str, str] | None = None  # the environment, if it has a process of its own
    file: str | None = None
    output: str | None = None

    @property
    def is_run(self):
        return self.language in _PYTHON or self.file is not None


def _names(text):
    return frozenset(text.replace(",", " ").split())


def read(page):
    text, samples, notes, page_needs, end = page.read_text("utf-8-sig"), [], {}, frozenset(), 0
    for piece in _PIECE.finditer(text):
        word, hidden = piece["word"], piece["hidden"]
        is_adjacent, end = not text[end : piece.start()].strip(), piece.end()
        line = text.count("\n", 0, piece.start()) + 2
        if word == "page needs":
            page_needs |= _names(hidden)
        elif word == "needs":
            notes["needs"] = _names(hidden)
        elif word == "process":
            notes["process"] = dict(each.split("=", 1) for each in shlex.split(hidden))
        elif word == "file":
            notes["file"] = hidden.strip()
        elif word not in (None, "python"):
            raise ValueError(f"{page.name}:{line - 1}: <!-- {word} --> means nothing to the tests")
        elif piece["language"] == "text" and is_adjacent and samples and samples[-1].language in _PYTHON:
            samples[-1].output = piece["shown"]
        else:
            code = textwrap.dedent(hidden if word else piece["shown"])
            samples.append(Sample(page, line, word or piece["language"].lower(), code, **notes))
            notes = {}
    for sample in samples:
        sample.needs |= page_needs
    return samples


def _execute(sample, namespace):
    """What the sample prints, and then the exception that it ends with, if it is meant to."""
    code = "\n" * (sample.line - 1) + sample.code
    if sample.process is not None:
        done = run_python(code, check=sample.output is None, **sample.process)
        last_error = done.stderr.rpartition("Traceback (most recent call last):\n")[2]
        return done.stdout + re.sub(r"\A(?: .*\n)*(?:\w+\.)*", "", last_error)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(compile(code, str(sample.page), "exec"), namespace)
        except Exception as error:
            if f"{type(error).__name__}: " not in (sample.output or ""):
                raise
            print(f"{type(error).__name__}: {error}")
    return printed.getvalue()


def _matches(expected, found):
    """Line breaks do not count, and three dots stand for anything."""
    pattern = ".*".join(re.escape(part.strip()) for part in " ".join(expected.split()).split("..."))
    return re.fullmatch(pattern, " ".join(found.split()))


def run(sample, namespace):
    if sample.file:
        Path(sample.file).write_text(sample.code)
    if sample.language not in _PYTHON:
        return
    found = _execute(sample, namespace)
    expected = sample.output or "\n".join(re.findall(r"^ *print\(.*\)  # (.*)", sample.code, re.MULTILINE))
    if expected and not _matches(expected, found):
        raise AssertionError(f"{sample.page.name}:{sample.line} shows\n{expected}\nbut gives\n{found}")
