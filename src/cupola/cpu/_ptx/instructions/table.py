"""Finds an instruction's handler, by its name and type."""

from collections.abc import Callable
from typing import TypeAlias

from ..decoder import Decoder
from ..program import Control, Step

SIGNED = ("s16", "s32", "s64")
INTEGERS = (*SIGNED, "u16", "u32", "u64")
BITS = ("b16", "b32", "b64")
BYTES = ("b8", "u8", "s8")
HALVES = ("f16", "f16x2", "bf16", "bf16x2")
FLOATS = ("f32", "f64", *HALVES)
SCALARS = (*BITS, *INTEGERS, "f32", "f64")

# A handler is given the decoder, and the type that it was registered for ("" if none).
Handler: TypeAlias = Callable[[Decoder, str], Step | Control]

_TABLE: dict[str, dict[str, Handler]] = {}


def instruction(names: str, *types: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        for name in names.split():
            _TABLE.setdefault(name, {}).update(dict.fromkeys(types or ("",), handler))
        return handler

    return register


def decode(op: Decoder) -> Step | Control:
    handlers = _TABLE.get(op.name)
    if not handlers:
        raise op.unsupported(f"the instruction {op.name}")
    type_ = "" if "" in handlers else op.choice(*handlers)
    action = handlers[type_](op, type_)
    op.finish()
    return action
