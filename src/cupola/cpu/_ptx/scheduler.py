"""Runs one batch: decides which lanes go next, and carries out branches, calls and returns.

The lanes that stand earliest in the order made by `flow` always run first, and lanes that reach the same
block by the same calls merge. Lanes that wait, at a barrier or by spinning on memory, step aside until
nothing else can run.
"""

import heapq
from collections.abc import Iterator

import numpy as np

from .errors import KernelFault, LaneFault
from .limits import MAX_CALL_DEPTH
from .program import Barrier, Block, Call, Collective, Jump, Leave, Repeat
from .state import Batch, Frame, Group
from .syntax import Array, Instruction, Location, Variable
from .waiting import BlockBarriers, WarpMeetings

# A loop steps aside at once if it polls and changes nothing. It may be waiting even so, counting its
# attempts in memory or polling with a plain load, so it also does after this many turns.
_POLLING_TURNS = 256
_PLAIN_TURNS = 1 << 14
# A batch gives way to others after this many rounds in which lanes stepped aside and none ended or stored,
_IDLE_ROUNDS = 64
# or this many in which none ended.
_BUSY_ROUNDS = 1024


class Scheduler:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._ready: dict[tuple[int, ...], list[Group]] = {}
        self._order: list[tuple[int, ...]] = []  # a heap of the keys of _ready
        self._aside: list[tuple[Group, int]] = []
        self._barriers = BlockBarriers(batch)
        self._meetings = WarpMeetings(batch)
        self._turns = 0
        self._polling: set[Block] = set()  # ends of loops
        self._stored = False  # in this round

    def begin(self, first_block: int) -> None:
        self._barriers.reset()
        self._polling.clear()
        self._turns = 0
        self._push(self.batch.begin(first_block), 0)

    def run(self) -> bool:
        """Run until every thread has ended (True), or those left seem to wait for another batch (False)."""
        batch, idle, busy = self.batch, 0, 0
        while True:
            alive, self._stored = batch.alive_count, False
            while self._order:
                key = heapq.heappop(self._order)
                self._execute(_merge(self._ready.pop(key)), key[-1])
            if not batch.alive_count:
                return True
            for group, block in [*self._meetings.release(), *self._barriers.release()]:
                self._push(group, block.next)
            if not self._order and not self._aside:
                group, block, problem = self._meetings.stuck() or self._barriers.stuck()
                raise self._fault(LaneFault("deadlock", int(group.lanes[0]), problem), group, block.source)
            if alive != batch.alive_count:
                idle = busy = 0
            elif self._aside:
                idle, busy = 0 if self._stored or batch.stored else idle + 1, busy + 1
            while self._aside:
                self._push(*self._aside.pop())
            if idle > _IDLE_ROUNDS or busy > _BUSY_ROUNDS:
                return False

    def _push(self, group: Group, number: int | None) -> None:
        assert number is not None
        key = (*group.frame.path, number)
        if key in self._ready:
            self._ready[key].append(group)
        else:
            self._ready[key] = [group]
            heapq.heappush(self._order, key)

    def _execute(self, group: Group, number: int) -> None:
        block = group.frame.routine.blocks[number]
        instruction = None
        try:
            for step, instruction in block.steps:  # noqa: B007 (a fault names the instruction)
                step(group)
            instruction = block.source
            if block.guard:
                chosen = block.guard(group)
                if rest := group.where(~chosen):
                    self._push(rest, block.next)
                    if rest is group:
                        return
                    group = Group(self.batch, group.frame, group.lanes[chosen])
            self._control(group, block, number)
        except LaneFault as fault:
            raise self._fault(fault, group, instruction) from None

    def _control(self, group: Group, block: Block, number: int) -> None:
        match block.control:
            case None:
                self._push(group, block.next)
            case Jump(index=None):
                self._push(group, block.targets[0])
            case Repeat():
                self._repeat(group, block)
            case Leave() as leave:
                self._leave(group, leave)
            case Barrier() as barrier:
                if self._barriers.arrive(group, block, barrier):
                    self._push(group, block.next)
            case Collective() as collective:
                if self._meetings.arrive(group, block, collective):
                    self._push(group, block.next)
            case Call() as call:
                for address, part in _split(group, call.target(group)):
                    self._call(part, call, address, number)
            case Jump(index=index) if index:
                for choice, part in _split(group, index(group)):
                    if choice >= len(block.targets):
                        problem = f"branch to entry {choice} of a table of {len(block.targets)}"
                        raise LaneFault("illegal_address", int(part.lanes[0]), problem)
                    self._push(part, block.targets[choice])

    def _repeat(self, group: Group, block: Block) -> None:
        batch = self.batch
        self._turns += 1
        patience = _PLAIN_TURNS
        if batch.polled:
            # The first poll that a loop sees may have come before it.
            if block in self._polling:
                patience = _POLLING_TURNS if batch.stored else 0
            self._polling.add(block)
        self._stored |= batch.stored
        batch.polled = batch.stored = False
        if self._turns > patience and block.next is not None:
            self._turns = 0
            self._aside.append((group, block.next))
        else:
            self._push(group, block.next)

    def _call(self, group: Group, call: Call, address: int, site: int) -> None:
        lane = int(group.lanes[0])
        routine = self.batch.launch.program.routines.get(address)
        if not routine or routine.function.is_kernel:
            problem = f"call to {address:#x}, which is not a device function of this module"
            raise LaneFault("illegal_address", lane, problem)
        function = routine.function
        if not function.accepts(call.arguments, call.results):
            raise LaneFault("illegal_address", lane, f"call to {function.name} with the wrong signature")
        frame = Frame(self.batch, routine, group.frame, site)
        depth = len(frame.path) // 2
        if frame.top > self.batch.local.shape[1] or depth > MAX_CALL_DEPTH:
            raise LaneFault("illegal_address", lane, f"stack overflow in {function.name}, {depth} calls deep")
        self._copy(group, group.frame, call.arguments, frame, function.params)
        self._push(Group(self.batch, frame, group.lanes), 0)

    def _leave(self, group: Group, leave: Leave) -> None:
        frame = group.frame
        if leave.whole_thread or not frame.caller:
            self.batch.alive[group.index] = False
            self.batch.alive_count -= len(group.lanes)
            return
        site = frame.caller.routine.blocks[frame.call_site]
        assert isinstance(site.control, Call)
        self._copy(group, frame, frame.routine.function.results, frame.caller, site.control.results)
        self._push(Group(self.batch, frame.caller, group.lanes), site.next)

    def _copy(
        self, group: Group, source: Frame, values: list[Variable], target: Frame, places: list[Variable]
    ) -> None:
        local = self.batch.local
        for value, place in zip(values, places, strict=False):  # a caller may ignore the result
            start, end = source.base + value.offset, target.base + place.offset
            local[group.index, end : end + place.size] = local[group.index, start : start + place.size]

    def _fault(self, fault: LaneFault, group: Group, instruction: Instruction | None) -> KernelFault:
        program = self.batch.launch.program
        lines = [f"kernel {program.entry.name}, {self.batch.name_thread(fault.lane)}: {fault.problem}"]
        frame: Frame | None = group.frame
        while frame and instruction and len(lines) <= 8:
            source = _source(program.image.unit.files, instruction.location)
            where = f"{instruction.opcode}, PTX line {instruction.line}"
            lines.append(f"  in {frame.routine.function.name}{source} ({where})")
            instruction = frame.caller.routine.blocks[frame.call_site].source if frame.caller else None
            frame = frame.caller
        return KernelFault(fault.reason, "\n".join(lines))


def _source(files: dict[int, str], location: Location | None) -> str:
    if not location:
        return ""
    inlined = f", inlined{_source(files, location.inlined_at)}" if location.inlined_at else ""
    return f" at {files.get(location.file, '?')}:{location.line}{inlined}"


def _merge(groups: list[Group]) -> Group:
    first = groups[0]
    if len(groups) == 1:
        return first
    # A stable sort finds the sorted runs and only merges them.
    return Group(first.batch, first.frame, np.sort(np.concatenate([g.lanes for g in groups]), kind="stable"))


def _split(group: Group, values: Array) -> Iterator[tuple[int, Group]]:
    for value in np.unique(values) if len(values) > 1 else values:
        if part := group.where(values == value):
            yield int(value), part
