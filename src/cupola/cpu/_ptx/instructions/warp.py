"""Operations across the lanes of a warp."""

import numpy as np

from ..decoder import Decoder
from ..program import Collective, Reader, Step
from ..state import WARP, Group, warp_bits
from ..syntax import DTYPES, Array
from .table import instruction


def _members(group: Group, mask: Reader) -> Array:
    """For each lane, its mask without the threads that have ended."""
    members: Array = mask(group) & warp_bits(group.batch.alive)[group.lanes // WARP]
    return members


def _neighbours(group: Group) -> Array:
    """For each lane, a row of what its warp has posted."""
    rows: Array = group.batch.posted.reshape(-1, WARP)[group.lanes // WARP]
    return rows


@instruction("activemask", "b32")
def _active_mask(op: Decoder, type_: str) -> Step:
    write = op.destination(type_)
    return lambda group: write(group, group.present()[group.lanes // WARP])


@instruction("shfl", "b32")
def _shuffle(op: Decoder, type_: str) -> Collective:
    op.choice("sync")
    mode = op.choice("up", "down", "bfly", "idx")
    write, write_valid = op.destinations(type_)
    value, distance, shape, mask = (op.source(each) for each in (type_, "s32", "s32", "b32"))

    def finish(group: Group) -> None:
        lane, step, control = group.lanes & 31, distance(group) & 31, shape(group)
        segment = control >> 8 & 31
        limit = lane & segment | control & 31 & ~segment
        if mode == "up":
            source = lane - step
        elif mode == "idx":
            source = lane & segment | step & ~segment
        else:
            source = lane + step if mode == "down" else lane ^ step
        valid = source >= limit if mode == "up" else source <= limit
        source = np.where(valid, group.lanes - lane + source, group.lanes)
        write(group, group.batch.posted[source] * group.batch.alive[source])
        if write_valid:
            write_valid(group, valid)

    return Collective(f"shfl.sync.{mode}", mask, value, finish)


@instruction("vote", "pred", "b32")
def _vote(op: Decoder, type_: str) -> Collective:
    op.choice("sync")
    mode = op.choice("all", "any", "uni") if type_ == "pred" else op.choice("ballot")
    write, vote, mask = op.destination(type_), op.source("pred"), op.source("b32")

    def finish(group: Group) -> None:
        members = _members(group, mask)
        ballot = warp_bits(group.batch.posted != 0)[group.lanes // WARP] & members
        everyone, no_one = ballot == members, ballot == 0
        write(group, {"all": everyone, "any": ~no_one, "uni": everyone | no_one, "ballot": ballot}[mode])

    return Collective(f"vote.sync.{mode}", mask, vote, finish)


@instruction("match", "b32", "b64")
def _match(op: Decoder, type_: str) -> Collective:
    op.choice("sync")
    mode = op.choice("any", "all")
    write, write_unanimous = op.destinations("b32")
    value, mask = op.source(type_), op.source("b32")

    def finish(group: Group) -> None:
        members = _members(group, mask)
        equal = warp_bits(_neighbours(group) == group.batch.posted[group.lanes, None]) & members
        write(group, equal if mode == "any" else members * (equal == members))
        if write_unanimous:
            write_unanimous(group, equal == members)

    return Collective(f"match.{mode}.sync.{type_}", mask, value, finish)


@instruction("redux", "u32", "s32", "b32")
def _reduce(op: Decoder, type_: str) -> Collective:
    op.choice("sync")
    name = op.choice("and", "or", "xor") if type_ == "b32" else op.choice("add", "min", "max")
    write, value, mask = op.destination(type_), op.source(type_), op.source("b32")
    dtype = DTYPES[type_]
    combine = getattr(np, {"add": "add", "min": "minimum", "max": "maximum"}.get(name, f"bitwise_{name}"))
    limits = np.iinfo(dtype)
    neutral = dtype.type({"min": limits.max, "and": limits.max, "max": limits.min}.get(name, 0))

    def finish(group: Group) -> None:
        included = _members(group, mask)[:, None] >> np.arange(WARP) & 1
        write(group, combine.reduce(np.where(included, _neighbours(group).astype(dtype), neutral), axis=1))

    return Collective(f"redux.sync.{name}.{type_}", mask, value, finish)


@instruction("elect")
def _elect(op: Decoder, type_: str) -> Collective:
    op.choice("sync")
    write, write_chosen = op.destinations("b32")
    mask = op.source("b32")

    def finish(group: Group) -> None:
        leader = (_members(group, mask)[:, None] >> np.arange(WARP) & 1).argmax(axis=1)
        write(group, leader)
        if write_chosen:
            write_chosen(group, leader == group.lanes % WARP)

    return Collective("elect.sync", mask, None, finish)
