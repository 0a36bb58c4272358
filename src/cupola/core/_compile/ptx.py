"""Reads the kernels and their parameter lists out of PTX."""

import re

_NOISE = re.compile(r'"[^"\n]*"|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_ENTRY = re.compile(r"\.entry\s+([\w$%]+)\s*(?:\(([^()]*)\))?")
_SCALAR = re.compile(r"\.([usfb](?:8|16|32|64))\b")


def entries(ptx: bytes) -> dict[str, tuple[str, ...]]:
    """Each kernel's parameters: a PTX type such as "f32", or "ptr", or "bytes" for a struct."""
    text = _NOISE.sub(" ", ptx.decode("latin-1"))
    return {
        name: tuple(_kind(parameter) for parameter in parameters.split(",") if parameter.strip())
        for name, parameters in _ENTRY.findall(text)
    }


def _kind(parameter: str) -> str:
    if ".ptr" in parameter:
        return "ptr"
    scalar = _SCALAR.search(parameter)
    return scalar[1] if scalar and "[" not in parameter else "bytes"
