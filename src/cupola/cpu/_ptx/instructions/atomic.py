"""atom and red. Lanes that hit one address take effect in lane order, and each sees what came before it."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..access import WINDOWS, Access, in_window
from ..decoder import Decoder
from ..formats import canonical, format_of, on_each_half
from ..program import Step
from ..state import Group
from ..syntax import DTYPES, Array
from .data import SCOPES, skip_cache_policy, state_space
from .floating import extreme, with_double_nans
from .table import HALVES, instruction

Combine: TypeAlias = Callable[[Array, Array], Array]
# Given one address's value and all its operands: the value after each, or None if there is no short cut.
Shortcut: TypeAlias = Callable[[Array, Array], Array | None]

_WORDS = ("b32", "b64")
_NUMBERS = ("u32", "s32", "u64", "s64")
_TYPES = {
    **dict.fromkeys(("and", "or", "xor", "exch"), _WORDS),
    **dict.fromkeys(("inc", "dec"), ("u32",)),
    **dict.fromkeys(("min", "max"), (*_NUMBERS, *HALVES)),
    "add": (*_NUMBERS, "f32", "f64", *HALVES),
    "cas": ("b16", *_WORDS),
}
_ASSOCIATIVE: dict[str, Combine] = {
    "add": np.add,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
    "exch": lambda old, new: new,
}
_LONG_RUN = 32


class _Runs:
    """The lanes sorted by address, so that those of one address form a run."""

    def __init__(self, index: Array) -> None:
        offsets = index - index.min()
        # NumPy sorts 16-bit keys by radix, many times faster.
        self.order = np.argsort(
            offsets.astype(np.uint16) if offsets.max() < 1 << 16 else offsets, kind="stable"
        )
        self.index = index[self.order]
        self.starts = np.flatnonzero(np.concatenate(([True], self.index[1:] != self.index[:-1])))
        self.lengths = np.diff(self.starts, append=len(index))

    def commit(self, view: Array, after: Array) -> Array:
        """Store each run's last value. Return, in lane order, the value that each lane found."""
        before = np.roll(after, 1)
        before[self.starts] = view[self.index[self.starts]]
        view[self.index[self.starts]] = after[self.starts + self.lengths - 1]
        found = np.empty_like(before)
        found[self.order] = before
        return found


def _scan(combine: Combine, view: Array, index: Array, operands: Array) -> Array:
    runs = _Runs(index)
    values = operands[runs.order]
    if combine is np.add:
        totals = values.cumsum(dtype=values.dtype)
        values = totals - np.repeat((totals - values)[runs.starts], runs.lengths)
    else:
        for power in range(int(runs.lengths.max() - 1).bit_length()):
            gap = 1 << power
            same = runs.index[gap:] == runs.index[:-gap]
            values[gap:] = np.where(same, combine(values[:-gap], values[gap:]), values[gap:])
    return runs.commit(view, combine(view[runs.index], values))


def _in_turn(
    combine: Combine, shortcut: Shortcut | None, view: Array, index: Array, operands: Array
) -> Array:
    """For operations whose order matters: the first lane of every run, then the second, and so on."""
    runs = _Runs(index)
    values, current = operands[runs.order], view[runs.index[runs.starts]]
    after = np.empty_like(values)
    left = runs.lengths.copy()
    for run in np.flatnonzero(left > _LONG_RUN):
        span = slice(runs.starts[run], runs.starts[run] + left[run])
        if shortcut and (result := shortcut(current[run : run + 1], values[span])) is not None:
            after[span], left[run] = result, 0
    at = runs.starts
    while (going := left > 0).any():
        at, left, current = at[going], left[going], current[going]
        after[at] = current = combine(current, values[at])
        at, left = at + 1, left - 1
    return runs.commit(view, after)


def _compare_and_swap(view: Array, index: Array, expected: Array, new: Array) -> Array:
    """Lanes that would fail, or change nothing, go first. Then one lane for each address wins."""
    found = np.empty_like(new)
    lanes = np.arange(len(index))
    while True:
        found[lanes] = current = view[index[lanes]]
        lanes = lanes[(current == expected[lanes]) & (current != new[lanes])]
        if not len(lanes):
            return found
        winners = np.unique(index[lanes], return_index=True)[1]
        view[index[lanes[winners]]] = new[lanes[winners]]
        lanes = np.delete(lanes, winners)


def _counter(upward: bool) -> tuple[Combine, Shortcut]:
    def combine(old: Array, bound: Array) -> Array:
        if upward:
            return np.where(old >= bound, np.uint32(0), old + 1)
        return np.where((old == 0) | (old > bound), bound, old - 1)

    def shortcut(old: Array, bounds: Array) -> Array | None:
        if (bounds != bounds[0]).any():
            return None
        steps = np.arange(len(bounds)) * (1 if upward else -1)
        return (steps + int(combine(old, bounds[:1])[0])) % (int(bounds[0]) + 1)

    return combine, shortcut


def _float_sum(type_: str, flush: bool) -> tuple[Combine, Shortcut]:
    form = format_of(type_)

    def combine(old: Array, addend: Array) -> Array:
        if type_ == "f64":
            return with_double_nans(old + addend, old, addend)
        return canonical(form.flush(form.flush(old) + form.flush(addend)) if flush else old + addend)

    def shortcut(old: Array, addends: Array) -> Array | None:
        terms = np.concatenate((old, addends))
        sums = np.add.accumulate(terms)
        ordinary = (form.flush(terms) == terms).all() and (form.flush(sums) == sums).all()
        return sums[1:] if ordinary else None

    return combine, shortcut


def _half_operation(name: str, type_: str) -> Combine:
    form = format_of(type_)

    def combine(old: Array, operand: Array) -> Array:
        a, b = form.widen(old), form.widen(operand)
        return form.store(form.round(a + b, "rn") if name == "add" else extreme(a, b, name == "min"))

    return on_each_half(combine, type_)


def _operation(op: Decoder, name: str, type_: str, space: str) -> Callable[..., Array]:
    if name == "cas":
        return _compare_and_swap
    shortcut = None
    if type_ in HALVES:
        op.choice("noftz")
        combine = _half_operation(name, type_)
    elif type_ in ("f32", "f64"):
        # The adder in the memory system flushes float32 subnormals. Shared memory uses the ordinary one.
        combine, shortcut = _float_sum(type_, type_ == "f32" and space != "shared")
    elif name in ("inc", "dec"):
        combine, shortcut = _counter(name == "inc")
    else:
        return lambda *arguments: _scan(_ASSOCIATIVE[name], *arguments)
    return lambda *arguments: _in_turn(combine, shortcut, *arguments)


@instruction("atom red")
def _atomic(op: Decoder, type_: str) -> Step:
    space = state_space(op, "global", "shared", "shared::cta")
    op.option("relaxed", "acquire", "release", "acq_rel")
    op.option(*SCOPES)
    name = op.choice(*_TYPES)
    type_ = op.choice(*_TYPES[name])
    count = int(op.option("v2", "v4", "v8")[1:] or 1)
    operation = _operation(op, name, type_, space)
    writes = [op.writer(each, type_) for each in op.elements(count)] if op.name == "atom" else []
    addresses = op.address_reader(op.address(), space, WINDOWS)
    columns = [[op.reader(each, type_) for each in op.elements(count)] for _ in range(1 + (name == "cas"))]
    skip_cache_policy(op)
    dtype = DTYPES[type_]
    access = Access(space, dtype, count * dtype.itemsize, "atomic update")

    def step(group: Group, apply: Callable[..., Array] = operation) -> None:
        batch = group.batch
        stored = batch.stored
        view, index = access.locate(group, addresses(group))
        with batch.launch.memory.atomic_lock:
            initial = view[index]
            found = [
                apply(view, index + i, *(group.each(c[i](group)) for c in columns)) for i in range(count)
            ]
            # A failed attempt on a lock is a poll, not progress.
            batch.stored = stored or bool((view[index] != initial).any())
        batch.polled |= bool(writes)
        for write, values in zip(writes, found, strict=False):
            write(group, values)

    if (type_, space) != ("f32", "generic"):
        return step
    on_shared = _operation(op, name, type_, "shared")

    def step_by_space(group: Group) -> None:
        shared = in_window(addresses(group), "shared")
        for chosen, apply in ((shared, on_shared), (~shared, operation)):
            if part := group.where(chosen):
                step(part, apply)

    return step_by_space
