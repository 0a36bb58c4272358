"""Turns options into flags. A table gives each option its flag, and a reader for the values that it takes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .._base import backrefs

Reader = Callable[[Any], list[str]]
Table = Mapping[str, tuple[str, Reader]]  # option -> its flag, with {} for the value, and its reader


class _Unfit(Exception):
    """Its argument says what the option takes."""


def _truth(value: Any) -> bool:
    if isinstance(value, Iterable | os.PathLike):  # "false" would be true
        raise _Unfit("True, False or None")
    return bool(value)


def switch(value: Any) -> list[str]:
    return [""] if _truth(value) else []


def choice(no: str, yes: str) -> Reader:
    return lambda value: [yes if _truth(value) else no]


def _one(what: str, fits: Callable[[Any], bool]) -> Reader:
    def read(value: Any) -> list[str]:
        if value is False or value is None:
            return []
        if value is True or not fits(value):
            raise _Unfit(what)
        return [os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)]

    return read


def _several(read_one: Reader) -> Reader:
    def read(value: Any) -> list[str]:
        items = value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
        try:
            return [each for item in items for each in read_one(item)]
        except _Unfit as unfit:
            raise _Unfit(f"{unfit}, or several") from None

    return read


def _is_word(value: Any) -> bool:
    return isinstance(value, str | bytes) or (hasattr(value, "__index__") and not isinstance(value, Iterable))


boolean, bit = choice("false", "true"), choice("0", "1")
number, word = _one("a whole number", _is_word), _one("a string", _is_word)
path = _one("a path", lambda value: isinstance(value, str | bytes | os.PathLike))
numbers, words, paths = map(_several, (number, word, path))


def macros(value: Any) -> list[str]:
    if value is False:
        return []
    is_pair = isinstance(value, tuple) and len(value) == 2 and not any(isinstance(v, tuple) for v in value)
    if is_pair or isinstance(value, str) or not isinstance(value, Iterable):
        value = [value]
    return list(map(_macro, value.items() if isinstance(value, Mapping) else value))


def _macro(macro: Any) -> str:
    if isinstance(macro, str):
        return macro
    if not isinstance(macro, tuple | list) or len(macro) != 2 or not isinstance(macro[0], str):
        raise _Unfit("a name, a (name, value) pair, several of those, or a dict")
    name, body = macro
    return f"{name}={int(body) if isinstance(body, bool) else '' if body is None else body}"


def read(options: object, name: str, reader: Reader) -> list[str]:
    value = getattr(options, name)
    try:
        return [] if value is None else reader(value)
    except _Unfit as unfit:
        raise TypeError(f"the option {name} is {value!r}, but it takes {unfit}") from None


def spell(options: object, table: Table) -> list[str]:
    given = vars(options)
    return [
        table[name][0].format(value)
        for name in table
        if given[name] is not None
        for value in read(options, name, table[name][1])
    ]


def keep_iterators(options: object) -> None:
    """A generator would serve the first compile, and be empty for the next."""
    for name, value in vars(options).items():
        if value is not None and isinstance(value, Iterator):
            setattr(options, name, list(value))


def architecture(given: object, kind: str | None = None) -> str:
    """Such as "sm_90". `kind`, "sm" or "compute", overrules the given one."""
    if given is None:
        return f"{kind or 'sm'}_{backrefs.device().arch}"
    match = re.fullmatch(r"(sm_?|compute_?|)(\d+)\.?(\d[af]?)", str(given).strip().lower())
    if match is None:
        raise ValueError(f"arch is {given!r}; it should look like 'sm_90' or 'compute_90'")
    return f"{kind or ('compute' if match[1].startswith('compute') else 'sm')}_{match[2]}{match[3]}"


def describe(options: object) -> str:
    given = (f"{name}={value!r}" for name, value in vars(options).items() if value is not None)
    return f"{type(options).__name__}({', '.join(given)})"
