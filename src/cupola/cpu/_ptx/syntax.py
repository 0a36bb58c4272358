"""The tree that the parser makes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# How a value of each PTX type is held. Floats that NumPy cannot compute with are held as their bits.
DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(code)
    for code, names in {
        "?": "pred",
        "u1": "b8 u8",
        "u2": "b16 u16 f16 bf16 e4m3x2 e5m2x2",
        "u4": "b32 u32 f16x2 bf16x2 tf32 u16x2 s16x2",
        "u8": "b64 u64",
        "i1": "s8",
        "i2": "s16",
        "i4": "s32",
        "i8": "s64",
        "f4": "f32",
        "f8": "f64",
    }.items()
    for name in names.split()
}


def align_up(value: int, alignment: int) -> int:
    return -(-value // alignment) * alignment


class Name(NamedTuple):
    text: str
    offset: int = 0
    negated: bool = False


class Number(NamedTuple):
    value: int | float
    float_bytes: int = 0  # 4 or 8 when `value` is the bits of a float, as in 0f3F800000


class Address(NamedTuple):
    base: str | None
    offset: int


class Several(NamedTuple):
    kind: str  # "{" for a vector, "(" for a call's list, "|" for two results, "[" for texture coordinates
    items: tuple[Operand, ...]


Operand: TypeAlias = Name | Number | Address | Several


class Pointer(NamedTuple):
    """An address in an initialiser, or the one byte of it that `mask` selects."""

    target: Name
    mask: int | None = None


@dataclass(eq=False, slots=True)
class Variable:
    name: str
    space: str  # reg, global, const, shared, local, param (of a call) or kernel (a kernel's parameter)
    type: str
    size: int
    align: int
    line: int
    extern: bool = False
    managed: bool = False
    offset: int = 0  # in the frame, or among the kernel's parameters
    count: int | None = None  # %r<5> declares five registers
    initial: dict[int, Number | Pointer] = field(default_factory=dict)  # by element


@dataclass(eq=False, slots=True)
class Scope:
    parent: Scope | None
    variables: dict[str, Variable] = field(default_factory=dict)
    numbered: dict[str, Variable] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    tables: dict[str, list[str]] = field(default_factory=dict)

    def outwards(self) -> list[Scope]:
        return [self, *self.parent.outwards()] if self.parent else [self]

    def variable(self, name: str) -> Variable | None:
        if name in self.variables:
            return self.variables[name]
        stem = name.rstrip("0123456789")
        family = self.numbered.get(stem)
        if family and 0 < len(name) - len(stem) < 10 and int(name[len(stem) :]) < (family.count or 0):
            return family
        return self.parent.variable(name) if self.parent else None


class Location(NamedTuple):
    file: int
    line: int
    inlined_at: Location | None = None


class Instruction(NamedTuple):
    opcode: str  # with its modifiers, as written
    operands: tuple[Operand, ...]
    guard: Name | None
    scope: Scope
    line: int
    location: Location | None


@dataclass(eq=False)
class Function:
    name: str
    line: int
    is_kernel: bool
    scope: Scope
    params: list[Variable] = field(default_factory=list)
    results: list[Variable] = field(default_factory=list)
    directives: dict[str, tuple[int, ...]] = field(default_factory=dict)
    body: list[Instruction] | None = None  # None if only declared
    frame_bytes: int = 0
    local_bytes: int = 0

    def accepts(self, arguments: list[Variable], results: list[Variable]) -> bool:
        given, declared = arguments + results, self.params + (self.results if results else [])
        return len(arguments) == len(self.params) and [(each.space, each.size) for each in given] == [
            (each.space, each.size) for each in declared
        ]


@dataclass
class Unit:
    version: tuple[int, int]
    target: int
    scope: Scope = field(default_factory=lambda: Scope(None))
    functions: dict[str, Function] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)
    # Variables with an address of their own, wherever they were declared.
    statics: list[tuple[Variable, Scope]] = field(default_factory=list)
