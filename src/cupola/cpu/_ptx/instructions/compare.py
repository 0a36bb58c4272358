"""Comparison and selection."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..decoder import Decoder
from ..formats import format_of, halves, joined
from ..program import Step
from ..state import Group
from ..syntax import DTYPES, Array
from .table import BITS, FLOATS, HALVES, INTEGERS, SCALARS, instruction

Test: TypeAlias = Callable[[Array, Array], Array]

_EQUALITY: dict[str, Test] = {"eq": np.equal, "ne": np.not_equal}
_ORDER: dict[str, Test] = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_UNSIGNED = dict(zip(("lo", "ls", "hi", "hs"), _ORDER.values(), strict=True))
_FLOAT: dict[str, Test] = {
    **_ORDER,
    "eq": np.equal,
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}


def _test(op: Decoder, type_: str) -> Test:
    if type_ not in FLOATS:
        tests = _EQUALITY | ({} if type_ in BITS else _ORDER) | (_UNSIGNED if type_[0] == "u" else {})
        return tests[op.choice(*tests)]
    test, form = _FLOAT[op.choice(*_FLOAT)], format_of(type_)
    if type_ != "f64" and op.flag("ftz"):
        return lambda a, b: test(form.flush(form.widen(a)), form.flush(form.widen(b)))
    return (lambda a, b: test(form.widen(a), form.widen(b))) if type_ in HALVES else test


def _outcomes(op: Decoder, type_: str, both: bool) -> Callable[[Group], list[Array]]:
    """The outcome for each half of a packed type; else the outcome and, if `both`, that of its opposite."""
    test, logic = _test(op, type_), op.option("and", "or", "xor")
    a, b = op.source(type_), op.source(type_)
    other = op.source("pred") if logic else None
    packed = type_.endswith("x2")

    def outcomes(group: Group) -> list[Array]:
        if packed:
            results = list(map(test, halves(a(group)), halves(b(group))))
        else:
            results = [test(a(group), b(group))]
            if both:
                results.append(~results[0])
        return [getattr(np, f"bitwise_{logic}")(each, other(group)) for each in results] if other else results

    return outcomes


@instruction("setp", *BITS, *INTEGERS, *FLOATS)
def _set_predicate(op: Decoder, type_: str) -> Step:
    first, second = op.destinations("pred")
    outcomes = _outcomes(op, type_, second is not None)

    def step(group: Group) -> None:
        results = outcomes(group)
        first(group, results[0])
        if second:
            second(group, results[1])

    return step


@instruction("set", "u16", "s16", "u32", "s32", "f32", *HALVES)
def _set(op: Decoder, result: str) -> Step:
    type_ = op.choice(*BITS, *INTEGERS, *FLOATS)
    packed = type_.endswith("x2")
    if result not in ("u32", "s32", type_) if packed else result.endswith("x2"):
        raise op.unsupported("this pair of types")
    write, outcomes = op.destination(result), _outcomes(op, type_, False)
    if result in FLOATS:
        true = format_of(result).store(np.ones(1))
    else:
        true = ~np.zeros(1, np.uint16 if packed else DTYPES[result])

    def step(group: Group) -> None:
        values = [true * each for each in outcomes(group)]
        write(group, joined(*values) if packed else values[0])

    return step


def _pick(a: Array, b: Array, first: Array) -> Array:
    return np.where(first, a, b)


@instruction("selp", *SCALARS)
def _select(op: Decoder, type_: str) -> Step:
    return op.compute(_pick, type_, type_, type_, "pred")


@instruction("slct", *SCALARS)
def _select_by_sign(op: Decoder, type_: str) -> Step:
    tested = op.choice("s32", "f32")
    flush = format_of("f32").flush if tested == "f32" and op.flag("ftz") else np.asarray
    return op.compute(lambda a, b, c: _pick(a, b, flush(c) >= 0), type_, type_, type_, tested)
