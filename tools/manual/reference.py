"""The pages of the API reference, as Markdown."""

import argparse
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator

from cupola import cli

from . import api

HANDED_OUT = "api/results.md"
COMMANDS = "api/commands.md"
_WIDTH = 92  # of a line of code on the page


def page_of(module: str) -> str:
    return f"api/{module.removeprefix('cupola.')}.md"


def _homes() -> dict[object, tuple[str, str]]:
    """The page and the name under which each class is described. Other modules that export it link there."""
    pages = {page_of(module): api.exported(module) for module in api.MODULES} | {HANDED_OUT: api.handed_out()}
    homes: dict[object, tuple[str, str]] = {}
    for page in sorted(pages, key=lambda page: "exceptions" not in page):
        for entry in pages[page]:
            if inspect.isclass(entry.value):
                homes.setdefault(entry.value, (page, entry.name))
    return homes


def _link(page: str, name: str) -> str:
    return f"[`{name}`]({page.removeprefix('api/')}#{name})"


def _prose(doc: str) -> str:
    """A docstring is plain text, with names in backquotes."""
    parts = re.split(r"(`[^`]*`|https://\S*[\w/])", doc)
    for index, part in enumerate(parts):
        if part.startswith("https://"):
            parts[index] = f"<{part}>"
        elif index % 2 == 0:
            parts[index] = re.sub(r"[*_\[\\]", r"\\\g<0>", part.replace("&", "&amp;").replace("<", "&lt;"))
    return "".join(parts)


def _code(form: str, fields: tuple[str, ...] = ()) -> str:
    """A long signature gets a line for each parameter, and each field gets one."""
    lines = [form]
    if len(form) > _WIDTH and (call := re.fullmatch(r"([\w. ]*\w\()(.*)(\)[^)]*)", form)):
        parameters = re.split(r", (?![^\[\]]*\])(?=\*|/|\w+(?:[:=,]|$))", call[2])
        lines = [call[1], *(f"    {each}," for each in parameters), call[3]]
    elif len(form) > _WIDTH:
        lines = textwrap.wrap(form, _WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(["```python", *lines, *(f"    {field}" for field in fields), "```"])


def _entry(entry: api.Entry, page: str, homes: dict[object, tuple[str, str]]) -> Iterator[str]:
    yield f"## `{entry.name}` {{#{entry.name}}}"
    if inspect.isclass(entry.value) and homes[entry.value] != (page, entry.name):
        yield f"The same as {_link(*homes[entry.value])}."
        return
    yield _code(entry.form, entry.fields)
    yield _prose(entry.doc)
    if inspect.isclass(entry.value) and (base := api.public_base(entry.value)):
        yield f"A subclass of {_link(*homes[base]) if base in homes else f'`{base.__name__}`'}."
    for member in entry.members:
        yield f"### `{entry.name}.{member.name}` {{#{entry.name}.{member.name}}}"
        if member.form != member.name:
            yield _code(member.form)
        results = [_link(HANDED_OUT, each.name) for each in api.handed_out() if each.name in member.results]
        yield _prose(member.doc) + (f" See {', '.join(results)}." if results else "")


def parsers() -> Iterator[argparse.ArgumentParser]:
    """One for each command, and for each action of a command that has parsers for them."""
    for name, summary in cli._COMMANDS.items():
        parser = argparse.ArgumentParser(prog=f"cupola {name}", description=summary, add_help=False)
        getattr(importlib.import_module(f"cupola.cli._{name}"), "add_arguments", id)(parser)
        yield parser
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                yield from action.choices.values()


def _commands() -> Iterator[str]:
    yield "# Command line"
    yield "`python -m cupola` is the same as `cupola`. `cupola --version` prints the version."
    for parser in parsers():
        module = importlib.import_module(f"cupola.cli._{parser.prog.split()[1]}")
        parser.formatter_class = lambda prog: argparse.HelpFormatter(prog, width=_WIDTH)
        text = re.sub(r"\x1b\[[\d;]*m", "", getattr(module, "_USAGE", None) or parser.format_help())
        yield f"## `{parser.prog}`\n\n```text\n{text.strip()}\n```"


def pages() -> dict[str, str]:
    """By their paths in the manual."""
    homes = _homes()

    def page(path: str, title: str, doc: str, entries: list[api.Entry]) -> str:
        body = (part for entry in entries for part in _entry(entry, path, homes))
        return "\n\n".join([f"# {title}", doc, *body]) + "\n"

    found = {
        page_of(name): page(
            page_of(name),
            name,
            _prose(inspect.getdoc(importlib.import_module(name)) or ""),
            api.exported(name),
        )
        for name in api.MODULES
    }
    about = "Methods and properties of `cupola.core` return these. There is no name to import them by."
    found[HANDED_OUT] = page(HANDED_OUT, "Result classes", about, api.handed_out())
    return found | {COMMANDS: "\n\n".join(_commands()) + "\n"}
