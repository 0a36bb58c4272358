"""The numbers of the DLPack standard."""

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13

_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "complex": 5, "bool": 6}
_KINDS = {code: kind for kind, code in _CODES.items()}
_FIRST_SMALL_FLOAT = 7


def element_name(code: int, bits: int, lanes: int) -> str:
    """NumPy's name for a DLPack type."""
    kind = _KINDS.get(code, "float" if code >= _FIRST_SMALL_FLOAT else "void")
    return ("bool" if kind == "bool" else f"{kind}{bits}") + (f"x{lanes}" if lanes > 1 else "")


def element_bit(name: str) -> int:
    """The bit that stands for an element type in the engine's masks, or 0 if it has none."""
    kind = name.rstrip("0123456789")
    size = int(name[len(kind) :] or 8) // 8
    return 1 << (8 * _CODES[kind] + size.bit_length() - 1) if kind in _CODES and 0 < size <= 16 else 0
