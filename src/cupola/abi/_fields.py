"""Compares the fields of a struct, union or class."""

from collections.abc import Iterator
from typing import Any

from ._calls import SameType
from ._names import is_spare_field

Struct = dict[str, Any]


def _spare_bytes(struct: Struct) -> list[range]:
    ends = [*struct["offsets"][1:], struct["size"]]
    spans = zip(struct["fields"], struct["offsets"], ends, strict=False)
    return [range(start, end) for field, start, end in spans if is_spare_field(*field)]


def field_changes(old: Struct, new: Struct, same: SameType) -> Iterator[str]:
    """The declaration of an extern struct may leave out fields or flatten unions, so the verdict says so."""
    for change in _changes(old, new, same):
        yield change + " (if the .pxd file mirrors the header)" * new.get("extern", False)


def _changes(old: Struct, new: Struct, same: SameType) -> Iterator[str]:
    """With the offsets of both, a field may be added where it disturbs nothing. Else order must do."""
    is_class, is_union = old["kind"] == "class", old["kind"] == "union"
    if not old["fields"] and not is_class:  # opaque, so clients only hold pointers
        return
    is_measured = "offsets" in old and "offsets" in new
    before, after = (
        {
            name: (spelling, struct["offsets"][index] if is_measured else 0 if is_union else index)
            for index, (spelling, name) in enumerate(struct["fields"])
            if not (is_measured and is_spare_field(spelling, name))
        }
        for struct in (old, new)
    )
    added = [name for name in after if name not in before]
    changes, moved = [], []
    for name, (spelling, place) in before.items():
        if name not in after:
            changes.append(f"field '{name}' has gone")
        elif not same(name, spelling, after[name][0]):
            changes.append(f"field '{name}' was '{spelling}' and is now '{after[name][0]}'")
        elif place != after[name][1]:
            moved.append(name)
    if moved and (is_measured or not changes):
        name, unit = moved[0], "offset" if is_measured else "position"
        change = f"field '{name}' has moved from {unit} {before[name][1]} to {after[name][1]}"
        change += f", and {len(moved) - 1} more with it" * (len(moved) > 1)
        inserted = [other for other in added if after[other][1] < after[name][1]]
        changes.append(change + (f", as '{inserted[0]}' was inserted" if inserted else ""))
    yield from changes
    if changes or is_class:  # the library makes the instances, and their size is compared apart
        return

    cause = f"field '{added[0]}' was added, and " if added else ""
    if not is_measured:
        if added:
            yield f"{cause}clients leave no room for it"
    elif old["size"] != new["size"]:
        yield f"{cause}the size has gone from {old['size']} to {new['size']} bytes"
    elif old["alignment"] != new["alignment"]:
        yield f"{cause}the alignment has gone from {old['alignment']} to {new['alignment']} bytes"
    elif not is_union:
        spare = _spare_bytes(old)
        for name in added:
            if not any(after[name][1] in span for span in spare):
                yield f"field '{name}' was added in padding, which clients leave uninitialised"
