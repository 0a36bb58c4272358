"""Reads kernels, parameters and symbols out of PTX.

Linked code carries the PTX of each input, as units with a NUL between them.
"""

import re

from ...bindings._loader import dotted
from ...bindings.utils import get_minimal_required_cuda_ver_from_ptx_ver, get_ptx_ver
from .images import Symbol, check_ptx_size

MISSING = b"// an input that has no PTX"

_NOISE = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_LINE_COMMENT = re.compile(r"//[^\n]*")  # found ten times as fast, since it starts with plain text
_ENTRY = re.compile(r"\.entry\s+([\w$%]+)\s*(?:\(([^()]*)\))?")
_SCALAR = re.compile(r"\.([usfb](?:8|16|32|64))\b")
# A declaration matches too, with no name. Failing on it would have its text read again from every word.
_DEFINITION = r"""(?x) \. (?<![\w.]\.) (?: (visible|weak|extern|common) \s++ \. )? (?:
    (?:entry|func) \s*+ (?:\([^()]*+\))? \s*+ (?: ([\w$%]++) [^{};]*+ \{ | [^{};]*+ )
    | (?:global|const) \s (?: \s*+ (?:\.align\s+\d+ | \.\w+(?:\([^()]*+\))?) )++
        (?: \s*+ ([\w$%]++) \s*+ [\[=;] )? )"""


def units(ptx: bytes) -> list[bytes]:
    return [unit for unit in ptx.split(b"\0") if unit]


def is_whole(ptx: bytes) -> bool:
    """Whether it stands for all of the code that carries it."""
    return bool(ptx) and MISSING not in ptx


def too_new(unit: bytes, reader: str, release: int) -> str | None:
    """A sentence with both versions, if the PTX is of a later CUDA than `release`, such as 13000."""
    try:
        version = get_ptx_ver(unit)
    except ValueError:
        return None
    try:
        needed = get_minimal_required_cuda_ver_from_ptx_ver(version)
    except ValueError:  # later than any that is known; PTX 9.n has come with CUDA 13.n
        major, minor = map(int, version.split("."))
        needed = 1000 * (major + 4) + 10 * minor
    if needed <= release:
        return None
    return f"PTX {version} needs CUDA {dotted(needed)}, but {reader} is for CUDA {dotted(release)}"


def _code(ptx: bytes) -> str:
    check_ptx_size(ptx)
    text = ptx.decode("latin-1")
    return (_NOISE if '"' in text or "/*" in text else _LINE_COMMENT).sub(" ", text)


def symbols(ptx: bytes) -> list[Symbol]:
    found = re.findall(_DEFINITION, _code(ptx))
    return [
        Symbol(function or variable, bool(function), linkage == "visible")
        for linkage, function, variable in found
        if linkage != "extern" and (function or variable)
    ]


def entries(ptx: bytes) -> dict[str, tuple[str, ...]]:
    """Each kernel's parameters: a PTX type such as "f32", or "ptr", or "bytes" for a struct."""
    check_ptx_size(ptx)
    start = ptx.rfind(b"\n", 0, max(ptx.find(b".entry"), 0)) + 1  # libcu++ puts hundreds of variables first
    if ptx.find(b"*", 0, start) >= 0:  # a comment may reach past it
        start = 0
    return {
        name: tuple(_kind(parameter) for parameter in parameters.split(",") if parameter.strip())
        for name, parameters in _ENTRY.findall(_code(ptx[start:]))
    }


def _kind(parameter: str) -> str:
    if ".ptr" in parameter:
        return "ptr"
    scalar = _SCALAR.search(parameter)
    return scalar[1] if scalar and "[" not in parameter else "bytes"
