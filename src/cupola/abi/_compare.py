"""Decides which differences between two snapshots of a module would break a compiled client."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from ._calls import SPECIALISATION, SameType, call_change, describe, differ, method_changes, readable
from ._fields import field_changes
from ._names import anonymised, anonymous_in, is_anonymous, is_spare_member
from ._numbers import canonical
from ._snapshot import Snapshot
from ._unversioned import in_todays_words

_NOUNS = {"functions": "export", "structs": "type", "enums": "enum", "typedefs": "typedef"}


def _alike(label: str, old: str, new: str) -> bool:
    return canonical(anonymised(old)) == canonical(anonymised(new))


def _members(struct: dict[str, Any]) -> list[str]:
    fields = [f"field '{name}'" for _, name in struct.get("fields", ())]
    return fields + [f"method '{readable(method['name'])}'" for method in struct.get("methods", ())]


def _enum_size(members: dict[str, Any]) -> int:
    """C compilers widen an enum whose values fit neither an int nor an unsigned int."""
    values = [0, *(value for value in members.values() if isinstance(value, int))]
    low, high = min(values), max(values)
    return 4 if low >= -(2**31) and high < (2**31 if low else 2**32) else 8


class Comparison:
    """`breaks` and `additions` hold (name, message). Without `has_pxd`, only the binary is compared."""

    def __init__(self, old: Snapshot, new: Snapshot, has_pxd: bool) -> None:
        self._old, self._new, self._has_pxd = old, new, has_pxd
        self._is_versioned = "version" in old
        self.breaks: list[tuple[str, str]] = []
        self.additions: list[tuple[str, str]] = []
        # Anonymous types are paired by where they are used: (label, old name, new name).
        self._pending: deque[tuple[str, str, str]] = deque()
        self._paired: set[tuple[str, str]] = set()

        self._exports()
        if has_pxd:
            self._typedefs()
            self._enums()
        self._structs()
        for section, noun in _NOUNS.items():
            for name in sorted(new[section].keys() - old[section].keys()) if section in old else ():
                if name and not is_anonymous(name) and not name.endswith("]"):
                    self.additions.append((readable(name), f"new {noun}"))

    def _same(self, label: str, old: str, new: str) -> bool:
        """Whether two spellings give one type. The anonymous types in them are compared later."""
        if not _alike(label, old, new):
            return False
        for pair in zip(anonymous_in(old), anonymous_in(new), strict=False):
            if pair not in self._paired and pair[0] in self._old.get("structs", ()):
                self._paired.add(pair)
                self._pending.append((label, *pair))
        return True

    def _exports(self) -> None:
        signatures, declared = self._old.get("functions", {}), self._old.get("declarations", {})
        for name in sorted({*signatures, *declared}):
            if name.endswith("]"):  # clients fall back on the specialisation's numbered name
                continue
            now, declared_now = self._new["functions"].get(name), self._new["declarations"].get(name)
            change = None
            if name in signatures and now is None:
                change = "is no longer exported"
            elif name in signatures and now != signatures[name]:
                change = f"the signature was '{signatures[name]}' and is now '{now}'"
            elif name in declared and self._has_pxd:
                if declared_now is None:
                    change = "is no longer declared in the .pxd file"
                else:
                    change = call_change(name, declared[name], declared_now, self._same)
            if change:
                if now is not None and name in declared and (place := self._new_place(name)):
                    change = f"fused specialisations reordered: '{describe(declared[name])}' is now {place}"
                self.breaks.append((readable(name), change))

    def _new_place(self, name: str) -> str | None:
        """The number that the specialisation `name` has moved to."""
        if not (match := SPECIALISATION.fullmatch(name)):
            return None
        for other, call in self._new["declarations"].items():
            place = SPECIALISATION.fullmatch(other)
            if place and place[2] == match[2] and other != name and call == self._old["declarations"][name]:
                return f"number {place[1]}"
        return None

    def _typedefs(self) -> None:
        for name, target in self._old.get("typedefs", {}).items():
            now = self._new["typedefs"].get(name)
            if now is None:
                if not is_anonymous(name):
                    self.breaks.append((name, f"the typedef of '{target}' has gone"))
            elif not is_anonymous(name) and not self._same(name, target, now):
                self.breaks.append((name, f"the typedef was '{target}' and is now '{now}'"))

    def _enums(self) -> None:
        """Members are compared by name alone, since a client has only their values compiled in."""
        values = {key: value for members in self._new["enums"].values() for key, value in members.items()}
        known = {key for members in self._old.get("enums", {}).values() for key in members}
        for enum, members in self._old.get("enums", {}).items():
            is_named = bool(enum) and not is_anonymous(enum)
            if is_named and enum not in self._new["enums"] and enum not in self._new["typedefs"]:
                self.breaks.append((enum, "the enum has gone"))
                continue
            if is_named and enum not in self._new["typedefs"]:  # an `enum class` states its type
                before, after = _enum_size(members), _enum_size(self._new["enums"][enum])
                if before != after:
                    self.breaks.append((enum, f"the enum has gone from {before} to {after} bytes"))
            where = f" of {enum}" * is_named
            for key, value in members.items():
                if is_spare_member(key):
                    continue
                if key not in values:
                    self.breaks.append((key, f"the enum member{where} has gone"))
                elif differ(value, values[key]):
                    self.breaks.append((key, f"the enum member{where} was {value} and is now {values[key]}"))
            self.additions += [
                (key, "new enum member") for key in self._new["enums"].get(enum, ()) if key not in known
            ]

    def _structs(self) -> None:
        old, new = self._old.get("structs", {}), self._new["structs"]
        for name, struct in old.items():
            if is_anonymous(name):
                self._anonymous_class(name, struct)
            elif name in new:
                self._struct(name, struct, new[name])
            elif self._has_pxd or "basicsize" in struct:
                self.breaks.append((name, f"the {struct.get('kind', 'type')} has gone"))
        while self._pending:
            label, before, after = self._pending.popleft()
            if after in new:
                self._struct(label, old[before], new[after])
        paired = {name for name, _ in self._paired}
        for name, struct in old.items():
            if is_anonymous(name) and name not in paired and struct.get("fields") and self._has_pxd:
                self._unused_anonymous(name, struct)

    def _unused_anonymous(self, name: str, struct: dict[str, Any]) -> None:
        """Nothing named leads to it, so any that is compatible with it will do."""
        for other, candidate in self._new["structs"].items():
            if is_anonymous(other) and not any(self._changes(struct, candidate, _alike)):
                return
        names = ", ".join(field[1] for field in struct["fields"])
        self.breaks.append((name, f"no anonymous type is now laid out as this one ({names})"))

    def _anonymous_class(self, name: str, struct: dict[str, Any]) -> None:
        """Whatever its name, a client looks up each class when it is imported, and refuses a smaller one."""
        size = self._new["structs"].get(name, {}).get("basicsize")
        if self._is_versioned and "basicsize" in struct and (size or 0) < struct["basicsize"]:
            what = f"has shrunk from {struct['basicsize']} to {size} bytes" if size else "has gone"
            self.breaks.append((name, f"the class of this name {what}, so clients fail to import"))

    def _struct(self, label: str, old: dict[str, Any], new: dict[str, Any]) -> None:
        changes = list(self._changes(old, new, lambda name, a, b: self._same(f"{label}.{name}", a, b)))
        self.breaks += [(label, change) for change in changes]
        if not changes and self._is_versioned and "fields" in old:
            known = set(_members(old))
            self.additions += [(label, f"new {member}") for member in _members(new) if member not in known]

    def _changes(self, old: dict[str, Any], new: dict[str, Any], same: SameType) -> Iterator[str]:
        before, after = old.get("basicsize"), new.get("basicsize")
        if before is not None and after is None:
            yield "the class has gone from the compiled module"
        elif before is not None and before != after:
            effect = "fail to import" if after < before else "warn on import, and their subclasses overlap it"
            yield f"instances were {before} bytes and are now {after}, so clients {effect}"
        if "fields" not in old or not self._has_pxd:
            return
        if "fields" not in new:
            yield "is no longer declared in the .pxd file"
            return
        if not self._is_versioned:
            old, new = in_todays_words(old, new)
        if old["kind"] != new["kind"] and (old["fields"] or "class" in (old["kind"], new["kind"])):
            yield f"was a {old['kind']} and is now a {new['kind']}"
            return
        if not same("base", old.get("base", "object"), new.get("base", "object")):
            yield f"the base class was {old.get('base', 'object')} and is now {new.get('base', 'object')}"
        if new.get("final") and not old.get("final"):
            yield "has become final, so the methods of clients' subclasses are passed over"
        yield from field_changes(old, new, same)
        if "methods" in old:
            yield from method_changes(old, new, same)
