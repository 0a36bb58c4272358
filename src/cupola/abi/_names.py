"""Names that say something about what they name."""

import re

_ANONYMOUS = re.compile(r"^anonymous$|(?:^|_)anon(?:ymous)?(?:_?(?:struct|union|enum|pod))?_?\d+$")
_SPARE = re.compile(r"_*(?:reserved|rsvd|unused)_?\d*_*", re.IGNORECASE)
_PADDING = re.compile(r"_*(?:(?:internal_)?pad(?:ding)?|oversize)_?\d*_*", re.IGNORECASE)
_SPARE_MEMBER = re.compile(r"reserved_?\d+$", re.IGNORECASE)


def is_anonymous(name: str) -> bool:
    """A generator made this name up for a type that has none in C, as in `anon_struct12`."""
    return "anon" in name and _ANONYMOUS.search(name) is not None


def anonymous_in(spelling: str) -> list[str]:
    return [word for word in re.findall(r"\w+", spelling) if is_anonymous(word)]


def anonymised(spelling: str) -> str:
    """The spelling with one word for all such names."""
    return re.sub(r"\w+", lambda m: "anonymous" if is_anonymous(m[0]) else m[0], spelling)


def is_spare_field(spelling: str, name: str) -> bool:
    """It keeps room for later fields. A scalar called `padding` may well be a real setting."""
    is_hidden = name.startswith("_") or spelling.endswith("]")
    return bool(_SPARE.fullmatch(name) or (is_hidden and _PADDING.fullmatch(name)))


def is_spare_member(name: str) -> bool:
    """It keeps a number for a later enum member."""
    return _SPARE_MEMBER.search(name) is not None
