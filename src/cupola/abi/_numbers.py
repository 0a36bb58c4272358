"""The C number types whose size is known from the name alone."""

import ctypes
import re

_BITS = {
    name: 8 * ctypes.sizeof(kind)
    for names, kind in [
        (["short"], ctypes.c_short),
        (["int", "bint"], ctypes.c_int),
        (["long"], ctypes.c_long),
        (["long long"], ctypes.c_longlong),
        (["ssize_t", "ptrdiff_t", "intptr_t"], ctypes.c_ssize_t),
        (["Py_ssize_t", "Py_hash_t", "Py_intptr_t", "npy_intp"], ctypes.c_ssize_t),
    ]
    for name in names
}
# Other names for the same bits. A plain char is neither signed nor unsigned.
_SAME = {
    **{name: f"int{bits}_t" for name, bits in _BITS.items()},
    **{f"unsigned {name}": f"uint{_BITS[name]}_t" for name in ("short", "int", "long", "long long")},
    **dict.fromkeys(["size_t", "uintptr_t", "Py_uintptr_t", "npy_uintp"], f"uint{_BITS['ssize_t']}_t"),
    **{f"npy_{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "signed char": "int8_t",
    "unsigned char": "uint8_t",
    "npy_float32": "float",
    "npy_float64": "double",
    "long double": "long double",
}
_NAMES = re.compile(rf"\b(?:{'|'.join(sorted(_SAME, key=len, reverse=True))})\b")
_SIZES = {
    **{f"{sign}int{bits}_t": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "char": 1,
    "bool": 1,
    "Py_UCS4": 4,
    "float": 4,
    "double": 8,
    "long double": ctypes.sizeof(ctypes.c_longdouble),
}


def canonical(spelling: str) -> str:
    """The type with each number type under one name: `unsigned int*` gives `uint32_t*`."""
    return _NAMES.sub(lambda match: _SAME[match[0]], spelling)


def size_of(name: str) -> int | None:
    return _SIZES.get(canonical(name))
