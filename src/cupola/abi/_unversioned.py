"""Reads the fields in a snapshot of check_cython_abi.py, whose spelling of types is not documented.

That tool takes types from the parse tree, where `unsigned long` is an `int` with modifiers. So its spelling
counts as today's unless it contradicts it.
"""

import re
from typing import Any

from ._names import anonymised, anonymous_in

_NOISE = {"const", "volatile", "struct", "union", "enum"}
_MODIFIERS = {"signed", "unsigned", "short", "long"}


def _words(spelling: str) -> set[str]:
    """The names in a type, without the modules that they come from and the sizes of arrays."""
    names = re.findall(r"[\w.]+", anonymised(spelling.partition("[")[0]))
    return {name.rpartition(".")[2] for name in names} - _NOISE


def _sizes(spelling: str) -> list[int]:
    sizes = re.findall(r"\[([^][]*)]", spelling)
    return sorted(map(int, sizes)) if all(re.fullmatch(r"[0-9]{1,18}", size) for size in sizes) else []


def _agrees(recorded: str, actual: str) -> bool:
    said, real = _words(recorded), _words(actual)
    if not said or any(word.endswith("Node") for word in said - real):  # it could not spell the type
        return True
    if real & _MODIFIERS and not real - _MODIFIERS:
        real.add("int")
    if said & _MODIFIERS and (said - {"signed"}) & _MODIFIERS != (real - {"signed"}) & _MODIFIERS:
        return False
    if not said - _MODIFIERS <= real:
        return False
    if "(" in actual:  # of a function pointer it may have only the result
        return True
    sizes = _sizes(recorded), _sizes(actual)
    if all(sizes) and sizes[0] != sizes[1]:
        return False
    is_array = bool(sizes[0] or sizes[1])
    return recorded.count("*") == actual.count("*") and not (
        is_array and recorded.count("[") != actual.count("[")
    )


def _with_old_numbers(actual: str, recorded: str) -> str:
    old_names = dict(zip(anonymous_in(actual), anonymous_in(recorded), strict=False))
    return re.sub(r"\w+", lambda word: old_names.get(word[0], word[0]), actual)


def in_todays_words(old: dict[str, Any], new: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The two records, cut down to what the old one tells, and with one spelling where they agree."""
    methods = {method["name"].removeprefix("__pyx_fuse_0") for method in new.get("methods", ())}
    actual = {name: spelling for spelling, name in new["fields"]}
    before = []
    for spelling, name in old["fields"]:
        if name in actual and _agrees(spelling, actual[name]):
            before.append([_with_old_numbers(actual[name], spelling), name])
        elif name and name not in methods:
            before.append([spelling, name])
    named = {name for _, name in before}
    unnamed = sum(not name for _, name in old["fields"])
    after = []
    for spelling, name in new["fields"]:
        if name not in named and "(*)" in spelling and unnamed:  # a function pointer that it could not name
            unnamed -= 1
        else:
            after.append([spelling, name])
    shared = {"kind": new["kind"], "extern": new.get("extern", False)}
    return {**shared, "fields": before}, {**shared, "fields": after}
