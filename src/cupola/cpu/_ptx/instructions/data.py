"""Moves, loads, stores and address conversions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..access import WINDOWS, Access, in_window, is_constant
from ..decoder import Decoder
from ..program import Step
from ..state import FRAME_ALIGNMENT, Group
from ..syntax import DTYPES, Address, Array, Operand, Several
from .table import BITS, BYTES, SCALARS, instruction

SCOPES = ("cta", "cluster", "gpu", "sys")

_SPACES = ("global", "shared", "shared::cta", "local", "const", "param", "param::entry", "param::func")
_ORDERS = ("volatile", "relaxed", "acquire", "release")
_EVICTIONS = ("evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate")
PREFETCH_SIZES = ("L2::64B", "L2::128B", "L2::256B")
# There is no cache here, and every access is seen at once by all threads.
_HINTS = (
    ("weak", "mmio"),
    ("nc",),
    ("ca", "cg", "cs", "lu", "cv", "wb", "wt"),
    tuple(f"L1::{eviction}" for eviction in _EVICTIONS),
    tuple(f"L2::{eviction}" for eviction in _EVICTIONS),
    PREFETCH_SIZES,
    SCOPES,
)


def nothing(group: Group) -> None:
    pass


def state_space(op: Decoder, *allowed: str) -> str:
    return op.option(*allowed or _SPACES).partition(":")[0] or "generic"


def skip_cache_policy(op: Decoder) -> None:
    if op.flag("L2::cache_hint"):
        op.source("b64")


@instruction("mov", *SCALARS, "pred")
def _move(op: Decoder, type_: str) -> Step:
    target, source = op.operand(), op.operand()
    if isinstance(source, Several) and len(source.items) > 1:
        write = op.writer(target, type_)
        width, parts = _parts(op, source, type_)
        reads = [op.reader(part, f"b{width}") for part in parts]
        dtype = DTYPES[type_]

        def pack(group: Group) -> None:
            shifted = [read(group).astype(dtype) << width * i for i, read in enumerate(reads)]
            write(group, sum(shifted[1:], shifted[0]))

        return pack
    read = op.reader(source, type_)
    if isinstance(target, Several):
        width, parts = _parts(op, target, type_)
        writes = [op.writer(part, f"b{width}") for part in parts]

        def unpack(group: Group) -> None:
            whole = read(group)
            for i, write in enumerate(writes):
                write(group, whole >> width * i)

        return unpack
    write = op.writer(target, type_)
    return lambda group: write(group, read(group))


def _parts(op: Decoder, vector: Several, type_: str) -> tuple[int, tuple[Operand, ...]]:
    count = len(vector.items)
    if vector.kind != "{" or type_ not in BITS or count not in (1, 2, 4) or count > DTYPES[type_].itemsize:
        raise op.malformed(f"a .{type_} cannot be split into these {count} parts")
    return int(type_[1:]) // count, vector.items


# Where an access lands: an array, and a function from the element's number to an index into the array.
_Place = Callable[[Group], tuple[Array, Callable[[int], Any]]]


def _place(op: Decoder, address: Address, access: Access) -> _Place:
    """Parameters and frame slots named outright are checked here, once, and need no array of addresses."""
    variable, dtype = op.lookup(address.base or ""), access.dtype
    home = variable.space if variable else None
    if access.space == "param" and (home == "param" or not (home == "kernel" or op.function.is_kernel)):
        access = access._replace(space="local")  # a function's parameters lie in its frame
    if variable and 0 <= address.offset <= variable.size - access.size:
        start, misaligned = divmod(variable.offset + address.offset, dtype.itemsize)
        misaligned = misaligned or (variable.offset + address.offset) % access.size
        if home == "kernel" and access.space == "param" and access.verb == "read" and not misaligned:
            return lambda group: (
                group.batch.launch.params.view(dtype),
                lambda i: slice(start + i, start + i + 1),
            )
        in_frame = home in ("param", "local") and access.space == "local"
        if in_frame and (home == "param" or access.size <= FRAME_ALIGNMENT) and not misaligned:
            return lambda group: (
                group.batch.local.view(dtype),
                lambda i: (group.index, group.frame.base // dtype.itemsize + start + i),
            )
    addresses = op.address_reader(address, access.space, WINDOWS)

    def place(group: Group) -> tuple[Array, Callable[[int], Any]]:
        view, index = access.locate(group, addresses(group))
        return view, lambda i: index + i if i else index

    return place


@instruction("ld ldu st", *SCALARS, *BYTES)
def _transfer(op: Decoder, type_: str) -> Step:
    space, ordered = state_space(op), op.option(*_ORDERS)
    count = int(op.option("v2", "v4", "v8")[1:] or 1)
    for alternatives in _HINTS:
        op.option(*alternatives)
    dtype = DTYPES[type_]
    if count * dtype.itemsize > 32:
        raise op.malformed("a vector cannot be longer than 32 bytes")
    if op.name == "st":
        place = _place(op, op.address(), Access(space, dtype, count * dtype.itemsize, "write"))
        reads = [op.reader(each, type_, wider=True) for each in op.elements(count)]
        skip_cache_policy(op)

        def store(group: Group) -> None:
            view, index = place(group)
            for i, read in enumerate(reads):
                view[index(i)] = read(group)

        return store

    writes = [op.writer(each, type_, wider=True) for each in op.elements(count)]
    place = _place(op, op.address(), Access(space, dtype, count * dtype.itemsize, "read"))
    skip_cache_policy(op)

    def load(group: Group) -> None:
        view, index = place(group)
        for i, write in enumerate(writes):
            write(group, view[index(i)])
        if ordered:
            group.batch.polled = True

    return load


@instruction("cvta", "u64")
def _convert_address(op: Decoder, type_: str) -> Step:
    to_space = op.flag("to")
    base = WINDOWS.get(op.choice(*_SPACES).partition(":")[0], 0)
    shift = np.array([-base if to_space else base], np.int64)
    return op.compute(lambda address: address + shift, "s64", "s64")


@instruction("isspacep")
def _test_space(op: Decoder, type_: str) -> Step:
    space = op.choice(*_SPACES, "shared::cluster").partition(":")[0]
    write, read = op.destination("pred"), op.source("s64")

    def step(group: Group) -> None:
        addresses = read(group)
        if space in WINDOWS:
            write(group, in_window(addresses, space))
        elif space == "const":
            write(group, is_constant(group, addresses))
        else:
            private = in_window(addresses, "shared") | in_window(addresses, "local")
            write(group, ~(private | is_constant(group, addresses)))

    return step


@instruction("prefetch prefetchu")
def _prefetch(op: Decoder, type_: str) -> Step:
    space = state_space(op)
    op.choice("L1", "L2", "L2::evict_last", "L2::evict_normal")
    op.address_reader(op.address(), space, WINDOWS)
    return nothing  # it cannot fault


@instruction("membar fence")
def _fence(op: Decoder, type_: str) -> Step:
    op.option("sc", "acq_rel", "acquire", "release")
    if op.flag("proxy"):
        op.choice("alias", "async")
        op.option("global", "shared::cta", "shared::cluster")
    else:
        op.flag("mbarrier_init")
        op.choice(*SCOPES, "gl")
    return nothing  # accesses are never reordered
