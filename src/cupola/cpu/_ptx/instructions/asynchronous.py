"""Asynchronous copies, which here have finished as soon as they begin, and the mbarrier that tracks them."""

from typing import NamedTuple

import numpy as np

from ..access import WINDOWS, Access
from ..decoder import Decoder
from ..program import Reader, Step
from ..state import Group
from ..syntax import DTYPES, Array, Name
from .data import PREFETCH_SIZES, nothing, skip_cache_policy, state_space
from .table import instruction

_SHARED = ("shared", "shared::cta", "shared::cluster")  # a block is a cluster of its own
_FIELD = 1 << 20


class _State(NamedTuple):
    """What an mbarrier's 64 bits hold. PTX leaves the layout open, and an arrival's token is a copy."""

    phase: int
    expected: int  # arrivals in each phase
    pending: int  # arrivals still to come
    transfers: int  # bytes still to come, modulo _FIELD

    @classmethod
    def unpack(cls, word: int) -> "_State":
        return cls(word >> 63, word // _FIELD**2 % _FIELD, word // _FIELD % _FIELD, word % _FIELD)

    def pack(self) -> int:
        counts = self.expected % _FIELD * _FIELD + self.pending % _FIELD
        return self.phase << 63 | counts * _FIELD + self.transfers % _FIELD


def _fixed(value: int) -> Reader:
    values = np.array([value], np.int64)
    return lambda group: values


def _locate(group: Group, space: str, addresses: Reader, verb: str) -> tuple[Array, Array]:
    return Access(space, DTYPES["b64"], 8, verb).locate(group, addresses(group))


def _update(
    group: Group, space: str, addresses: Reader, arrivals: Array, transfers: Array, drop: bool
) -> Array:
    """Count each lane's arrivals and expected bytes, and return the states that the lanes found."""
    view, index = _locate(group, space, addresses, "atomic update")
    found = np.empty(len(index), np.uint64)
    changes = zip(index.tolist(), group.each(arrivals).tolist(), group.each(transfers).tolist(), strict=True)
    for lane, (at, count, size) in enumerate(changes):
        found[lane] = view[at]
        old = _State.unpack(int(view[at]))
        new = _State(old.phase, old.expected - count * drop, old.pending - count, old.transfers + size)
        if not new.pending and not new.transfers % _FIELD:
            new = _State(new.phase ^ 1, new.expected, new.expected, 0)
        view[at] = new.pack()
    return found


@instruction("mbarrier", "b64")
def _mbarrier(op: Decoder, type_: str) -> Step:
    form = op.choice(
        "init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "expect_tx", "complete_tx"
    )
    op.option("release", "acquire", "relaxed")
    op.option("cta", "cluster")
    space = state_space(op, *_SHARED)
    if form.endswith("wait"):
        return _test(op, space, form == "try_wait")
    if form.startswith("arrive"):
        return _arrive(op, space, form == "arrive_drop")
    addresses = op.address_reader(op.address(), space, WINDOWS)
    count = _fixed(0) if form == "inval" else op.source("s32")

    def step(group: Group) -> None:
        if form.endswith("tx"):
            transfers = count(group) if form == "expect_tx" else -count(group)
            _update(group, space, addresses, np.zeros(1, int), transfers, False)
        else:
            view, index = _locate(group, space, addresses, "write")
            view[index] = np.array([_State(0, n, n, 0).pack() for n in count(group).tolist()], np.uint64)

    return step


def _arrive(op: Decoder, space: str, drop: bool) -> Step:
    expects = op.option("expect_tx", "noComplete") == "expect_tx"
    write, addresses = op.destination("b64"), op.address_reader(op.address(), space, WINDOWS)
    transfers = op.source("u32") if expects else _fixed(0)
    count = op.source("u32") if op.remaining and not expects else _fixed(1)
    return lambda group: write(group, _update(group, space, addresses, count(group), transfers(group), drop))


def _test(op: Decoder, space: str, may_sleep: bool) -> Step:
    by_parity = op.flag("parity")
    write, addresses = op.destination("pred"), op.address_reader(op.address(), space, WINDOWS)
    awaited = op.source("b32" if by_parity else "b64")
    if may_sleep and op.remaining:
        op.source("u32")  # the longest that it may sleep

    def step(group: Group) -> None:
        view, index = _locate(group, space, addresses, "read")
        write(group, view[index] >> 63 != (awaited(group) & 1 if by_parity else awaited(group) >> 63))
        group.batch.polled = True

    return step


@instruction("cp")
def _copy(op: Decoder, type_: str) -> Step:
    op.choice("async")
    bulk = op.flag("bulk")
    if op.flag("wait_group"):
        if bulk:
            op.flag("read")
        op.literal()
        return nothing
    if op.option("commit_group", "wait_all"):
        return nothing
    if bulk:
        return _bulk_copy(op)
    if op.flag("mbarrier"):
        op.choice("arrive")
        op.choice("b64")
        # Without .noinc it adds one pending arrival, which the finished copies supply at once.
        count, space = np.array([int(op.flag("noinc"))]), state_space(op, *_SHARED)
        addresses = op.address_reader(op.address(), space, WINDOWS)

        def arrive(group: Group) -> None:
            _update(group, space, addresses, count, np.zeros(1, int), False)

        return arrive
    return _small_copy(op)


def _move(group: Group, spaces: list[str], addresses: list[Reader], sizes: Array, alignment: int) -> None:
    """Copy `sizes` bytes for each lane. `spaces` and `addresses` give the target, then the source."""
    for size in map(int, np.unique(sizes)):
        if size and (part := group.where(sizes == size)):
            (target, to), (source, start) = (
                Access(space, DTYPES["u8"], size, verb, alignment).locate(part, read(part))
                for space, read, verb in zip(spaces, addresses, ("write", "read"), strict=True)
            )
            target[to[:, None] + np.arange(size)] = source[start[:, None] + np.arange(size)]


def _small_copy(op: Decoder) -> Step:
    op.choice("ca", "cg")
    op.option(*PREFETCH_SIZES)
    spaces = [op.choice(*_SHARED).partition(":")[0], op.choice("global")]
    addresses = [op.address_reader(op.address(), space, WINDOWS) for space in spaces]
    size = op.literal()
    if size not in (4, 8, 16):
        raise op.malformed("it copies 4, 8 or 16 bytes")
    length = _source_length(op, size)
    skip_cache_policy(op)

    def step(group: Group) -> None:
        target, to = Access("shared", DTYPES["u8"], size, "write").locate(group, addresses[0](group))
        target[to[:, None] + np.arange(size)] = 0  # where the source is shorter
        _move(group, spaces, addresses, np.minimum(length(group), size), size)

    return step


def _source_length(op: Decoder, size: int) -> Reader:
    if op.remaining == ("L2::cache_hint" in op.modifiers):
        return _fixed(size)
    operand = op.operand()
    variable = op.lookup(operand.text) if isinstance(operand, Name) else None
    if variable and variable.type == "pred":
        ignore = op.reader(operand, "pred")
        return lambda group: np.where(ignore(group), 0, size)
    return op.reader(operand, "u32")


def _bulk_copy(op: Decoder) -> Step:
    if op.modifiers[:1] in (["tensor"], ["prefetch"]):
        raise op.unsupported(f"the modifier .{op.modifiers[0]} here")
    spaces = [op.choice(*_SHARED, "global").partition(":")[0] for _ in range(2)]
    tracked = op.choice("mbarrier::complete_tx::bytes", "bulk_group") != "bulk_group"
    addresses = [op.address_reader(op.address(), space, WINDOWS) for space in spaces]
    size = op.source("u32")
    barrier = op.address_reader(op.address(), "shared", WINDOWS) if tracked else None
    skip_cache_policy(op)

    def step(group: Group) -> None:
        _move(group, spaces, addresses, size(group), 16)
        if barrier:
            _update(group, "shared", barrier, np.zeros(1, int), -size(group).astype(np.int64), False)

    return step
