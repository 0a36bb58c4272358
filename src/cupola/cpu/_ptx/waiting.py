"""Lanes that wait for other lanes: at a block's barriers, and at warp-level operations.

Threads that have ended are not waited for, as on Volta and later.
"""

from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

from .errors import LaneFault
from .program import Barrier, Block, Collective
from .state import WARP, Batch, Group, warp_bits
from .syntax import Array

T = TypeVar("T")

_BARRIERS = 16


class _Room(Generic[T]):
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.parked: list[tuple[Group, Block, T]] = []
        self.awaited = np.full(batch.size, -1, np.int16)  # what each lane waits at

    def take(self, free: Array) -> Iterator[tuple[Group, Block, T]]:
        """Remove and yield the lanes for which `free` is set."""
        parked, self.parked = self.parked, []
        self.awaited[free] = -1
        for group, block, control in parked:
            chosen = free[group.index]
            if staying := group.where(~chosen):
                self.parked.append((staying, block, control))
            if leaving := group.where(chosen):
                yield leaving, block, control


class WarpMeetings(_Room[Collective]):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._masks = np.zeros(batch.size, np.uint32)
        self._kinds: dict[str, int] = {}

    def arrive(self, group: Group, block: Block, collective: Collective) -> bool:
        """Carry out the operation if all its members are here, else park the group and return False."""
        batch = self.batch
        if collective.post:
            batch.posted[group.index] = collective.post(group)
        if len(group.lanes) != batch.alive_count:
            masks = collective.mask(group)
            elsewhere = warp_bits(batch.alive) & ~group.present()
            if (masks & elsewhere[group.lanes // WARP]).any():
                self._masks[group.index] = masks
                self.awaited[group.index] = self._kinds.setdefault(collective.kind, len(self._kinds))
                self.parked.append((group, block, collective))
                return False
        if collective.finish:
            collective.finish(group)
        return True

    def release(self) -> Iterator[tuple[Group, Block]]:
        if not self.parked:
            return
        lanes = np.flatnonzero(self.awaited >= 0)
        free = np.zeros(self.batch.size, bool)
        free[lanes] = self._missing(lanes) == 0
        for group, block, collective in self.take(free):
            # Results are taken now, before any member can run on and post again.
            if collective.finish:
                collective.finish(group)
            yield group, block

    def stuck(self) -> tuple[Group, Block, str] | None:
        if not self.parked:
            return None
        group, block, collective = self.parked[0]
        mask, missing = int(self._masks[group.lanes[0]]), int(self._missing(group.lanes[:1])[0])
        problem = f"lanes {missing:#010x} of the warp are waiting elsewhere, or with another mask"
        return group, block, f"{collective.kind} with mask {mask:#010x} can never complete: {problem}"

    def _missing(self, lanes: Array) -> Array:
        warps, masks = lanes // WARP, self._masks[lanes]
        alike = self.awaited.reshape(-1, WARP)[warps] == self.awaited[lanes, None]
        alike &= self._masks.reshape(-1, WARP)[warps] == masks[:, None]
        missing: Array = masks & warp_bits(self.batch.alive)[warps] & ~warp_bits(alike)
        return missing


class BlockBarriers(_Room[Barrier]):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        self._counts = np.zeros(batch.size, np.int64)  # threads that each lane expects; 0 is all
        self._waits = np.zeros(batch.size, bool)
        self._votes = np.zeros(batch.size, bool)
        self._passed = np.zeros((_BARRIERS, batch.blocks), np.int64)  # warps that arrived and went on

    def reset(self) -> None:
        self._passed.fill(0)

    def arrive(self, group: Group, block: Block, barrier: Barrier) -> bool:
        """Return True if the group may go straight on, else park it."""
        numbers = barrier.number(group)
        counts = barrier.count(group) if barrier.count else np.zeros(1, np.uint32)
        bad = (numbers >= _BARRIERS) | (counts % WARP != 0)
        if bad.any():
            problem = f"a barrier needs a number below {_BARRIERS} and a count that is a multiple of {WARP}"
            raise LaneFault("trap", int(group.lanes[bad.argmax()]), problem)
        plain = len(numbers) == 1 and not barrier.count and not barrier.vote
        if plain and len(group.lanes) == self.batch.alive_count:
            return True
        self.awaited[group.index] = numbers
        self._counts[group.index] = counts
        self._waits[group.index] = barrier.waits
        self._votes[group.index] = barrier.vote(group) if barrier.vote else False
        self.parked.append((group, block, barrier))
        return False

    def release(self) -> Iterator[tuple[Group, Block]]:
        if not self.parked:
            return
        for number in np.flatnonzero(np.bincount(self.awaited + 1)[1:]):
            free = self._complete(int(number))
            voters = (free & self._waits).reshape(self.batch.blocks, -1)
            for group, block, barrier in self.take(free):
                if barrier.finish:
                    blocks = self.batch.block_of[group.index]
                    votes = (voters & self._votes.reshape(voters.shape)).sum(axis=1)
                    barrier.finish(group, votes[blocks], voters.sum(axis=1)[blocks])
                yield group, block

    def stuck(self) -> tuple[Group, Block, str]:
        batch = self.batch
        group, block, _ = self.parked[0]
        lane = group.lanes[0]
        number, same_block = self.awaited[lane], batch.block_of == batch.block_of[lane]
        arrived = np.count_nonzero(same_block & (self.awaited == number))
        arrived += WARP * self._passed[number, batch.block_of[lane]]
        needed = self._counts[lane] or np.count_nonzero(same_block & batch.alive)
        problem = f"{arrived} of {needed} threads have arrived, and the rest have ended or wait elsewhere"
        return group, block, f"barrier {number} can never complete: {problem}"

    def _complete(self, number: int) -> Array:
        """The lanes that may leave this barrier. Like the hardware, it counts whole warps."""
        shape = self.batch.blocks, -1
        here = self.awaited == number
        present, alive = warp_bits(here).reshape(shape), warp_bits(self.batch.alive).reshape(shape)
        arrived = (present == alive) & (alive != 0)
        waiting = arrived & (warp_bits(here & self._waits).reshape(shape) != 0)
        passing = arrived & ~waiting
        needed = (self._counts * here).reshape(shape).max(axis=1) // WARP
        needed = np.where(needed, needed, (alive != 0).sum(axis=1))
        passed = self._passed[number]
        passed += passing.sum(axis=1)
        complete = arrived.any(axis=1) & (passed + waiting.sum(axis=1) >= needed)
        # Warps beyond the count belong to the barrier's next use.
        leaving = waiting & complete[:, None] & (waiting.cumsum(axis=1) <= (needed - passed)[:, None])
        passed[complete] = np.maximum(passed - needed, 0)[complete]
        free: Array = here & np.repeat((leaving | passing).reshape(-1), WARP)
        return free
