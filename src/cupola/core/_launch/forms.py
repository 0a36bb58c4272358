"""What a parameter's type means for its argument."""

import os
import re
from typing import NamedTuple

from .._compile.mangling import CppType


class Form(NamedTuple):
    """`kind` is one of:

    - "number", "vector": one or `width` values of the type `element`, by NumPy's name for it
    - "integer": of unknown sign, such as an enum; "word": the same, or a pointer
    - "pointer": to `element`, or to anything if that is empty; "address": a `void *`
    - "struct"
    - "sized": nothing is known but the size
    """

    kind: str
    element: str = ""
    width: int = 1
    alignment: int = 1  # that a pointer's target needs


_CHAR = "uint8" if os.uname().machine == "aarch64" else "int8"  # NVRTC follows the host
_NUMBERS = {
    "bool": "bool", "char": _CHAR, "signed char": "int8", "unsigned char": "uint8", "char8_t": "uint8",
    "short": "int16", "unsigned short": "uint16", "char16_t": "uint16",
    "int": "int32", "wchar_t": "int32", "unsigned int": "uint32", "char32_t": "uint32",
    "long": "int64", "long long": "int64", "unsigned long": "uint64", "unsigned long long": "uint64",
    "__int128": "int128", "unsigned __int128": "uint128",
    "__half": "float16", "_Float16": "float16", "__nv_bfloat16": "bfloat16",
    "float": "float32", "double": "float64",
}  # fmt: skip
_VECTOR = re.compile(
    r"(u?)(char|short|int|long|longlong|float|double|__half|__nv_bfloat16)([1-4])(?:_(16|32)a)?"
)
_COMPLEX = re.compile(r"(?:cuda|thrust|std)::(?:\w+::)*complex<(float|double)>")

_FROM_PTX = {
    "f32": Form("number", "float32"),
    "f64": Form("number", "float64"),
    "u64": Form("word"),
    "s64": Form("word"),
    "ptr": Form("pointer"),
    "bytes": Form("struct"),
}


def element_size(element: str) -> int:
    return int(element.lstrip("abcdefghijklmnopqrstuvwxyz") or 8) // 8


def form_of(cpp: CppType | None, ptx: str | None, size: int) -> Form:
    """The most that can be told from a parameter's C++ type, its PTX type and its size."""
    if cpp is not None:
        form = _pointer_to(cpp.inner) if cpp.inner else _numeric(cpp.name)
        if form and size == (8 if cpp.inner else element_size(form.element) * form.width):
            return form
        # Any other name may be a struct, an enum, or a member of a template that stands for any type at all.
        if ptx is None and ">::" not in cpp.name:
            return Form("struct")
    if ptx is None:
        return Form("sized")
    return _FROM_PTX.get(ptx, Form("integer" if ptx[0] in "us" else "sized"))


def _numeric(name: str) -> Form | None:
    if name in _NUMBERS:
        return Form("number", _NUMBERS[name], 1, element_size(_NUMBERS[name]))
    if match := _COMPLEX.fullmatch(name):
        return Form("vector", _NUMBERS[match[1]], 2, element_size(_NUMBERS[match[1]]))
    if match := _VECTOR.fullmatch(name):
        scalar = match[2].replace("longlong", "long").replace("char", "signed char")
        element, count = match[1] + _NUMBERS[scalar], int(match[3])
        natural = element_size(element) * (1 if count == 3 else count)
        return Form("vector", element, count, int(match[4] or min(natural, 16)))
    return None


def _pointer_to(target: CppType) -> Form:
    while target.kind == "array" and target.inner:
        target = target.inner
    if target.name == "void" or target.kind == "function":
        return Form("address")
    if target.kind == "pointer":
        return Form("pointer", "uint64", 1, 8)
    form = _numeric(target.name) or Form("pointer")
    is_bytes = form.element in ("int8", "uint8")
    return form._replace(kind="pointer", element="" if is_bytes else form.element)


def accepted_elements(form: Form) -> set[str]:
    """The element types of the arrays that a pointer with an `element` takes."""
    bits = 8 * element_size(form.element)
    accepted = {form.element}
    if "int" in form.element or form.element == "bool":
        accepted |= {f"int{bits}", f"uint{bits}"}
    if form.element == "uint16":  # how kernels take 16-bit floats without including their header
        accepted |= {"float16", "bfloat16"}
    if form.element in ("float32", "float64") and form.width in (2, 4):
        accepted.add(f"complex{2 * bits}")
    return accepted
