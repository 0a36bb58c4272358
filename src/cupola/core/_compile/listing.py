"""Learns which headers a compile read and looked for, from the listing that NVRTC's front end can write.

Each line of a listing starts with its kind: N was compiled, S was skipped by a condition, X repeats the line
before with its macros expanded, and L enters or leaves a file. So no condition is evaluated here, and no
macro expanded. NVRTC's manual does not promise this listing: what is not understood makes a Reading inexact.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ...bindings._memory_file import memory_file
from . import probe, text

MAX_BYTES = 256 << 20
MAX_TESTERS = 64  # __has_include and the macros that wrap it
MAX_TESTED_PATHS = 1 << 18  # operands of __has_include, times the folders that might have asked
FORWARDER = "// Cupola forwards this header"
_END = b"__nv_name_map"  # NVRTC includes this last
_IN_MEMORY = {"__nv_nvrtc_builtin_header.h", _END.decode(), probe.HEADER}
_SKIPPED = b"\1"  # starts such a line

_MOVE = re.compile(rb'\nL \d+ "(.*)" ([12])(?=\n)')
_NOT_SOURCE = re.compile(rb"\n[^NS\n].*")
_EXPANDED = re.compile(rb'\nX\s*(?:#|%:)\s*include(?:_next)?\s*("[^"\n]*"|<[^>\n]*>)')
# Strings are matched so that nothing in them is taken for a comment. One leading class makes this quick.
# One that has no end matches too, since looking for its end again and again would take quadratic time.
_COMMENT_OR_STRING = re.compile(
    rb"""[/"'](?: (?<=/) (?: /.* | \*(?s:.*?)(?:\*/|(?P<endless>\Z)) )
                | (?<=R") ([^\s()]{0,16}) \( (?s:.*?) (?: \) \2 " | \Z )
                | (?<=") (?:\\.|[^"\\\n])*+ "?
                | (?<=') (?:\\.|[^'\\\n]) ' )""",
    re.VERBOSE,
)
_DIRECTIVE = rb"\n[^\S\n]*+(?:#|%:)[^\S\n]*+"
_LITERAL = rb'("[^"\n]*"|<[^<>\n]*>)'
_INCLUDE = re.compile(_DIRECTIVE + rb"include(?:_next)?\b[^\S\n]*" + _LITERAL + b"?")
_DEFINE = re.compile(_DIRECTIVE + rb"define\s+(\w+)(?:\(([^)\n]*)\))?(.*)")
_SKIPPED_LINE = re.compile(rb"\n\x01(?!\s*(?:#|%:)\s*elif).*")  # an #elif is evaluated, yet listed as skipped
_VOLATILE = re.compile(rb"__(?:DATE__|TIME__|TIMESTAMP__|has_embed)\b")
_EMBED = re.compile(_DIRECTIVE + rb"embed\b")


class Lookup(NamedTuple):
    """A header's name, and the folders that are tried for it before the search path."""

    name: str
    folders: tuple[str, ...]


class Reading(NamedTuple):
    files: dict[str, list[bytes]]  # each header's text, in each way that it was listed
    includes: set[Lookup]
    tests: set[Lookup]  # by __has_include
    search_path: list[str]
    is_exact: bool  # whether nothing but these decided the result

    def candidates(self, lookup: Lookup) -> list[str]:
        return [os.path.join(folder, lookup.name) for folder in (*lookup.folders, *self.search_path)]


@contextmanager
def listed() -> Iterator[tuple[str, int]]:
    """The flag that makes NVRTC write a listing, and the file that gets it, which is only in memory."""
    file = memory_file("listing")
    try:
        yield f"-Xcudafe=--list=/proc/self/fd/{file}", file
    finally:
        os.close(file)


def values(flags: list[str], flag: str) -> list[str]:
    return [each[len(flag) + 1 :] for each in flags if each.startswith(f"{flag}=")]


def read(file: int, name: str, flags: list[str]) -> Reading:
    if os.fstat(file).st_size > MAX_BYTES:
        return Reading({}, set(), set(), [], is_exact=False)
    with open(file, "rb", closefd=False) as opened:
        listing = opened.read()
    files: dict[str, list[bytes]] = {}
    includes = {Lookup(each, ("",)) for each in values(flags, "--pre-include")}
    code = [
        b"\n#define " + text.encode(each.replace("=", " ", 1)) for each in values(flags, "--define-macro")
    ]
    is_exact, looks_beside = _END in listing, "--no-source-include" not in flags
    for path, part, is_header in dict.fromkeys(_visits(listing, name)):
        lines = _NOT_SOURCE.sub(b"", part).replace(b"\nS", b"\n" + _SKIPPED).replace(b"\nN", b"\n")
        if is_header and path not in _IN_MEMORY and not lines.startswith(f"\n{FORWARDER}".encode()):
            files.setdefault(path, []).append(lines.replace(b"\n" + _SKIPPED, b"\n"))
        joined = lines.replace(b"\\\n" + _SKIPPED, b"").replace(b"\\\n", b"")
        code.append(_SKIPPED_LINE.sub(b"", _COMMENT_OR_STRING.sub(_unless_comment, joined)))
        written, expanded = _INCLUDE.findall(code[-1]), _EXPANDED.findall(part)
        is_exact &= written.count(b"") <= len(expanded)
        includes.update(_lookup(each, [path] * looks_beside) for each in (*written, *expanded) if each)
    whole = b"".join(code).replace(_SKIPPED, b"")
    tested, askers = _tested(whole), list({os.path.dirname(each): each for each in (name, *files)}.values())
    if tested and len(tested := list(set(tested))) * len(askers) > MAX_TESTED_PATHS:
        tested = None
    bundled = [each + below for each in values(flags, "--use-bundled-headers") for below in ("", "/cccl")]
    return Reading(
        files,
        {each for each in includes if each.name not in _IN_MEMORY},
        {_lookup(each, askers) for each in tested or ()},
        [*values(flags, "--include-path"), *bundled],
        is_exact and tested is not None and not _VOLATILE.search(whole) and not _EMBED.search(whole),
    )


def _unless_comment(match: re.Match[bytes]) -> bytes:
    return b" " if match[0].startswith(b"/") and match["endless"] is None else match[0]


def _lookup(literal: bytes, includers: list[str]) -> Lookup:
    folders = map(os.path.dirname, includers) if literal.startswith(b'"') else ()
    return Lookup(os.fsdecode(literal[1:-1]), tuple(dict.fromkeys(folders)))


def _visits(listing: bytes, name: str) -> Iterator[tuple[str, bytes, bool]]:
    """For each time that a file was read: its path, its lines, and whether it is a header."""
    first, *rest = _MOVE.split(b"\n" + listing.rstrip(b"\n") + b"\n")
    stack = [(name, [first])]
    for path, move, lines in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if move == b"1":
            stack.append((os.fsdecode(path), []))
        elif len(stack) > 1:
            left, parts = stack.pop()
            yield left, b"".join(parts), True
        stack[-1][1].append(lines)
    for depth, (left, parts) in enumerate(stack):  # several if the compile stopped in a header
        yield left, b"".join(parts), depth > 0


def _tested(code: bytes) -> list[bytes] | None:
    """The operands of __has_include, or None if a macro makes one: the listing does not show those."""
    if b"__has_include" not in code:
        return []
    macros = _DEFINE.findall(code)
    testers = {b"__has_include", b"__has_include_next"}
    pending = list(testers)
    while pending:  # follows wrappers, such as: #define HAS(x) __has_include(x)
        if len(testers) > MAX_TESTERS:
            return None
        tester = pending.pop()
        for macro, parameter, body in macros:
            if tester in body and tester in re.findall(rb"\w+", body):
                if re.sub(rb"[\s()]", b"", body) == tester + parameter.strip():
                    pending += {macro} - testers
                    testers.add(macro)
                elif parameter.strip():
                    return None
    use = re.compile(rb"\b(?:" + b"|".join(testers) + rb")\b(?:\s*\(\s*" + _LITERAL + rb"\s*\))?")
    any_tester = re.compile(b"|".join(testers))
    mention = re.compile(rb"\b(?:defined|ifn?def|undef)[\s(]+\w+")
    names, found = {macro for macro, _, _ in macros}, []
    for line in code.split(b"\n"):
        if any_tester.search(line):
            defined = _DEFINE.match(b"\n" + line)
            if not defined or defined[1] not in testers or re.search(_LITERAL, line):
                found += use.findall(mention.sub(b"", line))
    words = {word for each in found if each.startswith(b"<") for word in re.findall(rb"\w+", each)}
    return None if b"" in found or words & names else found


def without_marks(reading: Reading) -> dict[str, str] | None:
    """Stand-ins for the headers that start with a byte-order mark, at which NVRTC fails.

    NVRTC matches a stand-in by the name in the #include alone, so that one only forwards to the full path,
    which keeps the header's folder and its `#pragma once`. None if a name means several files, or a path
    cannot be spelled.
    """
    meanings: dict[str, set[str]] = {}
    for lookup in reading.includes:
        if found := next(filter(os.path.isfile, reading.candidates(lookup)), None):
            meanings.setdefault(lookup.name, set()).add(os.path.join(os.getcwd(), found))
    forwarders, contents = {}, {}
    for name, paths in meanings.items():
        for path in paths:
            with open(path, "rb") as file:
                content = file.read()
            if text.has_mark(content):
                full = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
                if len(set(map(os.path.realpath, paths))) > 1 or '"' in full or "\n" in full:
                    return None
                forwarders[name], contents[full] = f'{FORWARDER}\n#include "{full}"\n', text.source(content)
    return forwarders | contents
