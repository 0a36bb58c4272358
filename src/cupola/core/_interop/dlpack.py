"""The numbers of the DLPack standard."""

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13

Element = tuple[int, int, int]  # code, bits, lanes
NO_ELEMENT = (0, 0, 1)

_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
_KINDS = {code: kind for kind, code in _CODES.items()}
_BYTE_FLOATS = {
    code: f"float8_{form}"
    for code, form in enumerate(
        ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"), start=7
    )
}
_ELEMENTS = {
    "bool": (_CODES["bool"], 8, 1),
    "bfloat16": (_CODES["bfloat"], 16, 1),
    **{f"{kind}{bits}": (_CODES[kind], bits, 1) for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (_CODES["float"], bits, 1) for bits in (16, 32, 64)},
    **{f"complex{bits}": (_CODES["complex"], bits, 1) for bits in (64, 128)},
    **{name: (code, 8, 1) for code, name in _BYTE_FLOATS.items()},
}


def element_name(code: int, bits: int, lanes: int) -> str:
    """NumPy's name for a DLPack type, or that of ml_dtypes."""
    kind = _KINDS.get(code, "float" if code > max(_BYTE_FLOATS) else "void")
    name = _BYTE_FLOATS.get(code) or ("bool" if kind == "bool" else f"{kind}{bits}")
    return name + (f"x{lanes}" if lanes > 1 else "")


def element_named(name: str) -> Element:
    return _ELEMENTS.get(name, NO_ELEMENT)


def element_bit(name: str) -> int:
    """The bit that stands for an element type in the engine's masks, or 0 if it has none."""
    code, bits, _ = element_named(name)
    return 1 << (8 * code + bits.bit_length() - 4) if bits and code in _KINDS else 0
