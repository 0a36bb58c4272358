"""Decoded code: what the instruction table makes and the scheduler runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .memory import Allocation
from .syntax import Array, Function, Instruction, Unit, Variable

if TYPE_CHECKING:
    from .state import Group

# A reader gives one value for each lane of the group, or a single value that holds for all of them.
# What it gives may be a view of the register, so it must not be changed.
Reader: TypeAlias = Callable[["Group"], Array]
Writer: TypeAlias = Callable[["Group", Array], None]
Step: TypeAlias = Callable[["Group"], None]

# An H100 keeps the start of each block's shared memory for itself, so no variable has address 0.
SHARED_START = 1024


@dataclass(slots=True)
class Jump:
    targets: list[int]  # instruction numbers
    index: Reader | None = None  # which target, if there is a table


@dataclass(slots=True)
class Call:
    target: Reader  # the function's address
    arguments: list[Variable]
    results: list[Variable]


@dataclass(slots=True)
class Leave:
    whole_thread: bool  # exit, as opposed to ret


@dataclass(slots=True)
class Barrier:
    number: Reader
    count: Reader | None  # None is every thread of the block
    waits: bool = True  # bar.arrive does not
    vote: Reader | None = None
    finish: Callable[[Group, Array, Array], None] | None = None  # given the votes for, and the votes cast


@dataclass(slots=True)
class Collective:
    """A warp-level operation. Members post a value, and once all have, each computes its result."""

    kind: str  # only operations of one kind meet, though they may be different instructions
    mask: Reader
    post: Reader | None = None
    finish: Step | None = None


@dataclass(slots=True)
class Repeat:
    """The end of a loop, where its lanes gather before they go round again."""


Control: TypeAlias = Jump | Call | Leave | Barrier | Collective | Repeat


@dataclass(slots=True, eq=False)
class Block:
    """Straight-line steps, then at most one instruction that needs the scheduler."""

    steps: list[tuple[Step, Instruction]] = field(default_factory=list)
    control: Control | None = None
    source: Instruction | None = None  # of the control
    guard: Reader | None = None  # of the control
    targets: list[int] = field(default_factory=list)  # block numbers, of a jump
    next: int | None = None


@dataclass(eq=False)
class Routine:
    function: Function
    blocks: list[Block] = field(default_factory=list)  # in the order that they are scheduled
    register_sizes: list[int] = field(default_factory=list)
    # A register is seen through one view for each type that it is used as: (register, type).
    views: list[tuple[int, np.dtype[Any]]] = field(default_factory=list)


@dataclass
class Image:
    """A module as it lies in memory."""

    unit: Unit
    statics: dict[Variable, Allocation]
    function_addresses: dict[str, int]
    address_taken: list[Function] | None = None  # worked out at the first indirect call


@dataclass(eq=False)
class Program:
    """One kernel and all that it can reach."""

    image: Image
    entry: Function
    functions: list[Function]
    shared: dict[Variable, int]  # addresses
    shared_bytes: int  # static
    dynamic_shared_start: int
    param_bytes: int
    routines: dict[int, Routine] = field(default_factory=dict)  # by address
    stack_bytes: int = 0
    thread_bytes: int = 0  # an estimate of the working memory for one thread
    shared_floor: int = SHARED_START  # 0 if the kernel asks for the reserved part
