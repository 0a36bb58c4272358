"""The functions that the driver provides to kernels: printf, assert, malloc, free, and a graph's conditions.

Each takes a group and one array for each argument, and returns an array of results or None.
"""

import math
import re
import sys
from collections.abc import Callable, Iterator

import numpy as np

from .access import Access
from .errors import LaneFault
from .limits import MAX_STRING_BYTES
from .state import Group
from .syntax import DTYPES, Array, align_up

CONDITION_KIND = "graph condition"
_HEAP_KIND = "device heap"
_CONVERSION = re.compile(
    rb"%([-+ #0]*)(\*|\d{0,9})(?:\.(\*|\d{0,9}))?(hh|h|ll|l|j|z|t|)([diouxXcspeEfFgGaA%])"
)
_INTEGER_BYTES = {b"hh": 1, b"h": 2, b"": 4}


def _threads(group: Group) -> Iterator[Group]:
    return (Group(group.batch, group.frame, group.lanes[i : i + 1]) for i in range(len(group.lanes)))


def _read(thread: Group, address: int, type_: str) -> Array:
    dtype = DTYPES[type_]
    addresses = np.array([address % (1 << 64)], np.uint64).view(np.int64)
    view, index = Access("generic", dtype, dtype.itemsize, "read").locate(thread, addresses)
    value: Array = view[index]
    return value


def _string(thread: Group, address: int, most: int = MAX_STRING_BYTES) -> bytes:
    if found := thread.batch.launch.memory.find(address):
        rest = found.view(DTYPES["u8"])[address - found.address :]
        whole, terminator, _ = rest[: min(most, 4096)].tobytes().partition(b"\0")
        if terminator:
            return whole
    text = bytearray()
    while len(text) < most and (byte := int(_read(thread, address + len(text), "u8")[0])):
        text.append(byte)
    return bytes(text)


class _Printer:
    """One thread's call of printf, formatted as glibc would."""

    def __init__(self, thread: Group, arguments: int) -> None:
        self.thread = thread
        self.cursor = arguments
        self.count = 0

    def take(self, type_: str) -> Array:
        size = DTYPES[type_].itemsize
        self.cursor = align_up(self.cursor, size) + size
        self.count += 1
        return _read(self.thread, self.cursor - size, type_)

    def amount(self, text: bytes) -> int:
        amount = int(self.take("s32")[0]) if text == b"*" else int(text or 0)
        return max(-MAX_STRING_BYTES, min(amount, MAX_STRING_BYTES))

    def convert(self, match: re.Match[bytes]) -> bytes:
        flags, kind = match[1].decode(), match[5].decode()
        if kind == "%":
            return b"%"
        width = self.amount(match[2])
        precision = -1 if match[3] is None else self.amount(match[3])
        plus = "+" if "+" in flags else " " if " " in flags else ""
        prefix, zeros = "", False
        if kind == "c":
            body = self.take("u32").astype(np.uint8).tobytes()
        elif kind == "s":
            address = int(self.take("u64")[0])
            most = precision if precision >= 0 else MAX_STRING_BYTES
            body = _string(self.thread, address, most) if address else b"(null)"
        elif kind == "p":
            address = int(self.take("u64")[0])
            body = b"%#x" % address if address else b"(nil)"
        elif kind in "diouxX":
            size = _INTEGER_BYTES.get(match[4], 8)
            raw = self.take("u64" if size == 8 else "u32")
            value = int(raw.astype(f"{'i' if kind in 'di' else 'u'}{size}")[0])
            digits = format(abs(value), kind if kind in "oxX" else "d") if value or precision else ""
            body, zeros = digits.zfill(precision).encode(), precision < 0
            if kind in "di":
                prefix = "-" if value < 0 else plus
            elif "#" in flags and kind == "o":
                prefix = "" if body.startswith(b"0") else "0"
            elif "#" in flags and kind != "u" and value:
                prefix = f"0{kind}"
        else:
            real = float(self.take("f64")[0])
            prefix, zeros = "-" if math.copysign(1, real) < 0 else plus, math.isfinite(real)
            if kind in "aA" and zeros:
                prefix += "0x" if kind == "a" else "0X"
                body = _hexadecimal(abs(real), precision)
                body = body.upper() if kind == "A" else body
            else:
                style = "%" + "#" * ("#" in flags) + ".*" + {"a": "f", "A": "F"}.get(kind, kind)
                body = (style % (6 if precision < 0 else precision, abs(real))).encode()
        if "-" in flags or width < 0:
            return (prefix.encode() + body).ljust(abs(width))
        if zeros and "0" in flags:
            body = body.rjust(width - len(prefix), b"0")
        return (prefix.encode() + body).rjust(width)


def _hexadecimal(value: float, precision: int) -> bytes:
    digits, exponent = value.hex()[2:].split("p")
    if 0 <= precision < 13:
        kept = round(float.fromhex(digits) * 16**precision)
        digits = f"{kept >> 4 * precision:x}.{kept % 16**precision:0{precision}x}"[: precision + 2]
    digits = digits.rstrip("0") if precision < 0 else digits.ljust(precision + 2, "0")
    return f"{digits.rstrip('.')}p{exponent}".encode()


def _vprintf(group: Group, formats: Array, arguments: Array) -> Array:
    group.batch.launch.printed = True
    counts = []
    for thread, format_, packed in zip(_threads(group), formats.tolist(), arguments.tolist(), strict=True):
        printer = _Printer(thread, packed)
        if format_:
            text = _CONVERSION.sub(printer.convert, _string(thread, format_))
            sys.stdout.write(text.decode(errors="replace"))
        counts.append(printer.count if format_ else -1)
    return np.array(counts)


def _assertfail(group: Group, message: Array, file: Array, line: Array, function: Array, _: Array) -> None:
    thread = next(_threads(group))
    claim, path, name = (
        _string(thread, int(x[0])).decode(errors="replace") for x in (message, file, function)
    )
    raise LaneFault(
        "assert", int(group.lanes[0]), f"assertion `{claim}` failed at {path}:{line[0]}, in {name}"
    )


def _malloc(group: Group, sizes: Array, alignments: Array | None = None) -> Array:
    memory = group.batch.launch.memory
    addresses = np.zeros(len(sizes), np.uint64)
    with memory.atomic_lock:
        for i, size in enumerate(sizes.tolist()):
            align = 1 if alignments is None else int(alignments[i])
            if memory.heap_used + size <= memory.heap_limit and align <= memory.heap_limit:
                addresses[i] = memory.allocate(size, _HEAP_KIND, align=align).address
                memory.heap_used += size
    return addresses


def _free(group: Group, addresses: Array) -> None:
    memory = group.batch.launch.memory
    with memory.atomic_lock:
        for lane, address in zip(group.lanes.tolist(), addresses.tolist(), strict=True):
            if not address:
                continue
            found = memory.find(address)
            if not found or found.kind != _HEAP_KIND or found.address != address:
                problem = f"free() of {address:#x}, which is not a live result of malloc()"
                raise LaneFault("illegal_address", lane, f"{problem}: {memory.describe(address)}")
            memory.free(found)
            memory.heap_used -= found.size


def _set_conditional(group: Group, handles: Array, values: Array) -> None:
    """The handle of a condition is the address of its value."""
    memory = group.batch.launch.memory
    for lane, handle, value in zip(group.lanes.tolist(), handles.tolist(), values.tolist(), strict=True):
        found = memory.find(handle)
        if not found or found.kind != CONDITION_KIND or found.address != handle:
            problem = f"cudaGraphSetConditional() of {handle:#x}, which is not the handle of a condition"
            raise LaneFault("illegal_address", lane, problem)
        found.view(DTYPES["u32"])[0] = value


# For each: the function, and the sizes of its arguments and of its results.
SERVICES: dict[str, tuple[Callable[..., Array | None], list[int], list[int]]] = {
    "vprintf": (_vprintf, [8, 8], [4]),
    "__assertfail": (_assertfail, [8, 8, 4, 8, 8], []),
    "malloc": (_malloc, [8], [8]),
    "__nv_aligned_device_malloc": (_malloc, [8, 8], [8]),
    "free": (_free, [8], []),
    "cudaGraphSetConditional": (_set_conditional, [8, 4], []),
}
