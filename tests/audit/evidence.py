"""Looks in the header for evidence against the rule that an argument or an attribute was given."""

import re

from .calls import OUTPUTS, Argument

_COUNT = re.compile(r"(?i)^(p?num|nb|max|nr$|len$)|(count|num|length|size|^bytes|rank)$")
_PLURAL = re.compile(r"(?i)\b(array|list) (of|to|in which|that|containing)\b")
_MAY_BE_NULL = re.compile(r"(?i)\bnull(ptr)?\b|\boptional")
_STATED_TYPE = re.compile(r"value type = ([\w ]+)\)|Option type: (?:.*enumerated type ::)?([\w *]+?)\s*\\n")
_C_TYPES = {"int": ("int", 4, True), "unsigned int": ("int", 4, False), "float": ("float", 4, False)}


def against_arguments(entry, prototype):
    """(argument, objection) pairs for one function's table entry. One written by hand checks its own lengths."""
    arguments = [Argument(*row[:6]) for row in entry[6]]
    linked = {argument.link for argument in arguments}
    for index, (argument, parameter) in enumerate(zip(arguments, prototype.parameters, strict=True)):
        target, said = parameter.type.target, prototype.said_of(parameter.name)
        if (
            parameter.type.kind != "pointer"
            or target.kind == "function"
            or not parameter.spelling.endswith(("*", "]", "*const"))
        ):
            continue
        if target.const and (argument.mode in OUTPUTS):
            yield parameter.name, "is const, but is taken for an output"
        if said.startswith("[out]") and argument.mode == "in" and argument.spec[0] != "address":
            yield parameter.name, "is documented as an output, but nothing is returned"
        has_length = argument.link >= 0 or argument.bias > 1 or entry[-1]
        counts = [
            other.name
            for at, other in enumerate(prototype.parameters)
            if at != index and at not in linked and _COUNT.search(other.name)
            if (other.type.target or other.type).kind == "int"
        ]
        is_bytes = argument.spec[0] not in ("string", "text") and target.kind == "int" and target.size == 1
        if counts and not has_length and (_PLURAL.search(said) or is_bytes):
            yield parameter.name, f"is an array, but is not linked to {' or '.join(counts)}"
        if argument.link >= 0 and argument.spec[0] != "keyed" and not entry[-1]:
            count = prototype.parameters[argument.link]
            if not _COUNT.search(count.name) and not re.search(
                r"(?i)number|size|length", prototype.said_of(count.name)
            ):
                yield parameter.name, f"is linked to {count.name}, which is not a count"


def takes_none_unasked(entry, prototype):
    """The struct pointers that accept None, although the header never says that they may be NULL."""
    for row, parameter in zip(entry[6], prototype.parameters, strict=True):
        argument = Argument(*row[:6])
        if argument.mode == "ref" and argument.spec[0] == "named" and argument.link < 0 and not argument.bias:
            description = re.split(r"[\\@](?:param|return)", prototype.comment)[0]
            sentences = re.findall(rf"[^.]*\\[pa] {parameter.name}\b[^.]*", description)
            if not _MAY_BE_NULL.search(" ".join([prototype.said_of(parameter.name), *sentences])):
                yield parameter.name


def stated_type(comment, header):
    """(kind, size, signed) of the type that an enum member's comment gives its value, if it gives one."""
    found = _STATED_TYPE.search(comment)
    name = found and (found[1] or found[2]).strip()
    if name and name.endswith("*"):
        return "int", 8, False
    if name in header.types:
        ctype = header.types[name]
        return ctype.kind, ctype.size, ctype.signed
    return ("int", 8, False) if name == "cuuint64_t" else _C_TYPES.get(name)


def is_placeholder(member):
    """Whether an enum member only marks the end of its enum, or the lack of a choice."""
    return bool(re.search(r"(?i)(_MAX|_?NUM_?OPTIONS|_?NONE)$", member))
