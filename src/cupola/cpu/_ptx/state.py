"""What a running kernel consists of. A lane is a thread's position in the arrays of its batch."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .memory import Memory
from .program import Program, Routine
from .syntax import Array, align_up

Dim: TypeAlias = tuple[int, int, int]

WARP = 32
FRAME_ALIGNMENT = 16
POISON = 0xCD  # fills shared and local memory, so that reading it before writing it shows


@dataclass
class Launch:
    program: Program
    memory: Memory
    grid: Dim
    block: Dim
    dynamic_shared: int
    params: Array
    grid_workspace: int = 0  # the address of the counter behind grid.sync()
    printed: bool = False

    @property
    def block_lanes(self) -> int:
        """Lanes for one block: its threads, padded to whole warps."""
        return align_up(math.prod(self.block), WARP)

    @property
    def shared_end(self) -> int:
        return self.program.dynamic_shared_start + self.dynamic_shared


def coordinate(index: Array, shape: Dim, axis: int) -> Array:
    result: Array = index // math.prod(shape[:axis]) % shape[axis]
    return result


def warp_bits(flags: Array) -> Array:
    """One flag for each lane, to one 32-bit mask for each warp."""
    return np.packbits(flags, bitorder="little").view("<u4")


class Batch:
    """Room for some consecutive blocks of a grid, which run together."""

    def __init__(self, launch: Launch, blocks: int) -> None:
        self.launch = launch
        self.first_block = 0
        self.blocks = blocks
        self.block_lanes = launch.block_lanes
        self.size = blocks * self.block_lanes
        self.block_of = np.repeat(np.arange(blocks), self.block_lanes)
        self.thread_of = np.tile(np.arange(self.block_lanes), blocks)
        self.threads = np.flatnonzero(self.thread_of < math.prod(launch.block))  # the lanes but for padding
        self.alive = np.zeros(self.size, bool)
        self.alive_count = 0
        self.shared = np.empty((blocks, align_up(launch.shared_end, 32)), np.uint8)
        self.local = np.empty((self.size, align_up(launch.program.stack_bytes, 32)), np.uint8)
        self.posted = np.zeros(self.size, np.uint64)  # operands of warp-level operations
        self.special: dict[str, Array] = {}  # special registers that hold for any blocks,
        self.special_here: dict[str, Array] = {}  # and for the present ones
        # A loop that polls memory and changes none is waiting for some other thread.
        self.polled = False
        self.stored = False
        self._registers: dict[tuple[Routine, int], list[Array]] = {}

    def begin(self, first_block: int) -> Group:
        """Start on new blocks. Fresh arrays would cost as much as a short kernel does."""
        self.first_block = first_block
        self.special_here.clear()
        self.shared.fill(POISON)
        self.local.fill(POISON)
        program = self.launch.program
        entry = program.routines[program.image.function_addresses[program.entry.name]]
        everyone = Group(self, Frame(self, entry), self.threads)
        self.alive[everyone.index] = True
        self.alive_count = len(self.threads)
        return everyone

    def registers(self, routine: Routine, recursion: int) -> list[Array]:
        """Calls from different places share these, since a lane is in only one of them at a time."""
        views = self._registers.get((routine, recursion))
        if views is None:
            raw = [np.zeros(self.size, f"u{size}") for size in routine.register_sizes]
            views = self._registers[routine, recursion] = [
                raw[register].view(dtype)[:: raw[register].itemsize // dtype.itemsize]
                for register, dtype in routine.views
            ]
        return views

    def name_thread(self, lane: int) -> str:
        block = np.unravel_index(int(self.block_of[lane]) + self.first_block, self.launch.grid, "F")
        thread = np.unravel_index(self.thread_of[lane], self.launch.block, "F")
        return f"block {tuple(map(int, block))}, thread {tuple(map(int, thread))}"


class Frame:
    """One path of calls. Lanes that took the same path have the same stack layout, and can run together."""

    __slots__ = ("base", "call_site", "caller", "path", "recursion", "registers", "routine", "top")

    def __init__(
        self, batch: Batch, routine: Routine, caller: Frame | None = None, call_site: int = 0
    ) -> None:
        self.routine = routine
        self.caller = caller
        self.call_site = call_site  # the caller's block
        self.path: tuple[int, ...] = (*caller.path, call_site, id(routine)) if caller else ()
        self.base: int = align_up(caller.top, FRAME_ALIGNMENT) if caller else 0
        self.top: int = self.base + routine.function.frame_bytes
        while caller and caller.routine is not routine:
            caller = caller.caller
        self.recursion: int = caller.recursion + 1 if caller else 0
        self.registers = batch.registers(routine, self.recursion)


class Group:
    """Lanes that execute an instruction together: the active mask, as a sorted array that is never empty."""

    __slots__ = ("batch", "frame", "index", "lanes", "registers")

    def __init__(self, batch: Batch, frame: Frame, lanes: Array) -> None:
        self.batch = batch
        self.frame = frame
        self.registers = frame.registers
        self.lanes = lanes
        first, last = int(lanes[0]), int(lanes[-1])
        # Slicing a register copies nothing, where indexing it must.
        self.index: slice | Array = slice(first, last + 1) if last - first + 1 == len(lanes) else lanes

    def where(self, chosen: Array) -> Group | None:
        count = np.count_nonzero(chosen)
        if count == len(chosen):
            return self
        return Group(self.batch, self.frame, self.lanes[chosen]) if count else None

    def each(self, values: Array) -> Array:
        """`values` with one element for every lane."""
        return values if len(values) == len(self.lanes) else np.repeat(values, len(self.lanes))

    def present(self) -> Array:
        """For each warp of the batch, the mask of its lanes in this group."""
        flags = np.zeros(self.batch.size, bool)
        flags[self.index] = True
        return warp_bits(flags)
