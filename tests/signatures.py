"""Whether one function takes every call that another does."""

import enum
import inspect


def parameters(function):
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [each for each in found if each.name not in ("self", "cls")]


def plain(default):
    return default.value if isinstance(default, enum.Enum) else default


def takes_the_same(ours, theirs):
    """Ours may have more parameters, after theirs, if they are optional."""
    mine, other = parameters(ours), parameters(theirs)
    if other is None or (
        other and all(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in other)
    ):
        return True
    if mine is None:
        return False
    by_name, positional = {each.name: each for each in mine}, [each for each in other if each.kind < each.KEYWORD_ONLY]  # fmt: skip
    if [each.name for each in mine[: len(positional)]] != [each.name for each in positional]:
        return False
    for each in other:
        twin = by_name.pop(each.name, None)
        if twin is None or (twin.kind != each.kind and twin.kind != twin.POSITIONAL_OR_KEYWORD):
            return False
        if each.default is not each.empty and repr(plain(twin.default)) != repr(plain(each.default)):
            return False
    return all(
        each.default is not each.empty or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        for each in by_name.values()
    )
