"""Source text as people save it."""

import codecs

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def clean(text: str | bytes | bytearray) -> str:
    """Decodes by the byte-order mark, drops it, and makes every line end in LF."""
    if not isinstance(text, str):
        encoding = next((name for mark, name in _MARKS.items() if text.startswith(mark)), "utf-8")
        text = text.decode(encoding, "surrogateescape")  # a Latin-1 comment reaches the compiler unchanged
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def has_mark(start: bytes) -> bool:
    return start.startswith((codecs.BOM_UTF8, *_MARKS))


def source(code: str | bytes | bytearray) -> str:
    """Clean text that a compiler will read to its end."""
    cleaned = clean(code)
    if "\0" in cleaned:
        raise ValueError(f"the source has a NUL at byte {encode(cleaned).index(0)}; is it text?")
    return cleaned
