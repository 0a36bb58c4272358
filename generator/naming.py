"""The public names of a library's declarations: as in C, or in snake case without the library's prefix."""

import keyword
import os
import re

from .model import Declaration, GenerationError
from .overrides import Overrides

_C_STYLE_ARGUMENTS = {
    "len": "length",
    "type": "typename",
    "format": "pformat",
    "bytes": "numbytes",
    "input": "input_",
}
# By the class, or by np.recarray.
_TAKEN_FIELDS = ("ptr", "size", "data", "base", "device", "flags", "shape", "dtype", "min", "max")


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return re.sub(r"_+", "_", words).lower()


def _legal(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


class Naming:
    """[names] and [members] in the overrides come before these rules."""

    def __init__(self, prefix: str | None, overrides: Overrides) -> None:
        self.is_snake = prefix is not None
        self._prefix = prefix or ""
        self._overrides = overrides

    def declaration(self, name: str, kind: str) -> str:
        """Empty for what is not public."""
        if (given := self._overrides.entry("names", name)) is not None:
            return str(given)
        if not self.is_snake:
            return "" if "." in name else name
        if kind == "constant" or "." in name:
            return ""
        short = re.sub(f"^{self._prefix}", "", name, flags=re.IGNORECASE)
        if kind != "function":
            return re.sub(r"_t$", "", short[0].upper() + short[1:])
        for word in self._overrides.section("words"):
            short = short.replace(word, word.capitalize())
        return snake_case(short)

    def argument(self, function: str, name: str) -> str:
        given = self._overrides.member("members", function, name)
        return given or _legal(snake_case(name) if self.is_snake else _C_STYLE_ARGUMENTS.get(name, name))

    def field(self, struct: str, name: str) -> str:
        if given := self._overrides.member("members", struct, name):
            return str(given)
        if not self.is_snake:
            return _legal(name)
        return f"{snake_case(name)}_" if snake_case(name) in _TAKEN_FIELDS else _legal(snake_case(name))

    def enum_members(self, enum: Declaration) -> tuple[tuple[str, int], ...]:
        """In snake style a member loses the prefix that all share. An override may give it several names."""
        full = {name: self._shouted(name) for name in enum["members"]}
        prefix = self._overrides.entry("member_prefixes", enum["name"])
        if prefix is None:
            shared = os.path.commonprefix(list(full.values())) if self.is_snake else ""  # noqa: RUF071
            prefix = shared[: shared.rfind("_") + 1]
        prefixes = [prefix]
        if self._overrides.entry("long_members", enum["name"]):
            prefixes.append(f"{self._prefix.upper()}_")
        members: dict[str, int] = {}
        for name, value in enum["members"].items():
            usual = [short for each in prefixes if (short := full[name].removeprefix(each)).isidentifier()]
            given = self._overrides.member("members", enum["name"], name) or usual
            if not given:
                raise GenerationError(f"{name} is not a name once it has lost '{prefix}'")
            members |= dict.fromkeys([given] if isinstance(given, str) else given, value)
        return tuple(members.items())

    def _shouted(self, member: str) -> str:
        """A few macros are in camel case, such as nvmlEventTypeClock."""
        is_camel = self.is_snake and "_" not in member and not member.isupper()
        return snake_case(member).upper() if is_camel else member
