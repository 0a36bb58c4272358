"""Compares functions and methods in what their C signature does not show."""

import re
from collections.abc import Callable, Iterator
from typing import Any

Call = dict[str, Any]
SameType = Callable[[str, str, str], bool]  # (what has the type, old spelling, new spelling)

SPECIALISATION = re.compile(r"__pyx_fuse_(\d+(?:_\d+)*)(.+)")


def readable(name: str) -> str:
    """`__pyx_fuse_1total`, the second specialisation of a fused function, reads `total[1]`."""
    match = SPECIALISATION.fullmatch(name)
    return f"{match[2]}[{match[1]}]" if match else name


def describe(call: Call) -> str:
    optional = f" with optional ({', '.join(call['optional'])})" if call.get("optional") else ""
    return f"{call['type']}{optional}"


def differ(old: object, new: object) -> bool:
    """Whether two constants are known to differ. A number may equal a name that only a header defines."""
    is_number = [re.fullmatch(r"\(?-?[\d.]+\)?", str(value)) is not None for value in (old, new)]
    return None not in (old, new) and old != new and is_number[0] == is_number[1]


def _still_noticed(old: str, new: str, overridden: bool) -> bool:
    """Whether a caller compiled for the clause `old` sees each exception of `new`, and no false one."""
    (before, _, value), (after, _, new_value) = old.partition(" "), new.partition(" ")
    is_same_value = value == new_value or not (
        {value, new_value} & {"", "*", "+"} or differ(value, new_value)
    )
    if before == after and is_same_value:
        return True
    asks_python = old == "except *" or (before == "except?" and (new == "noexcept" or is_same_value))
    return asks_python and not overridden


def call_change(name: str, old: Call, new: Call, same: SameType, *, overridden: bool = False) -> str | None:
    """Why a caller would break. If clients may have `overridden` it, calls go both ways."""
    # Callers say how many optional arguments they give, so more can be added at the end.
    kept = {**new, "optional": new.get("optional", [])[: len(old.get("optional", ()))]}
    if not same(name, describe(old), describe(kept)):
        return f"was '{describe(old)}' and is now '{describe(new)}'"
    before, after = old.get("raises", ""), new.get("raises", "")
    if not _still_noticed(before, after, overridden):
        return f"was '{before}' and is now '{after}', so exceptions are missed or imagined"
    if old.get("nogil") and not new.get("nogil"):
        return "is no longer nogil, but clients may call it without the GIL"
    if overridden and new.get("final") and not old.get("final"):
        return "has become final, so clients' overrides are passed over"
    if overridden and new.get("nogil") and not old.get("nogil"):
        return "has become nogil, but clients' overrides may need the GIL"
    return None


def method_changes(old: dict[str, Any], new: dict[str, Any], same: SameType) -> Iterator[str]:
    """Clients call a cdef method by its slot in the vtable, and a subclass adds its own slots behind."""
    before, after = old["methods"], new.get("methods", [])
    slots = {method["name"]: slot for slot, method in enumerate(after)}
    known = {method["name"] for method in before}
    can_subclass = not old.get("final")
    for slot, method in enumerate(before):
        name = method["name"]
        if slot >= len(after) or after[slot]["name"] != name:
            if name not in slots:
                yield f"cdef method '{readable(name)}' has gone from vtable slot {slot}"
            elif slot < len(after) and after[slot]["name"] not in known:
                inserted = readable(after[slot]["name"])
                yield f"cdef method '{inserted}' was inserted in the vtable before '{readable(name)}'"
            else:
                yield f"cdef method '{readable(name)}' has moved from vtable slot {slot} to {slots[name]}"
            return  # the rest have moved with it
        if change := call_change(name, method, after[slot], same, overridden=can_subclass):
            yield f"cdef method '{readable(name)}' {change}"
    if len(after) > len(before) and can_subclass:
        added = readable(after[len(before)]["name"])
        yield f"cdef method '{added}' was appended to the vtable, where clients' subclasses have their own"
