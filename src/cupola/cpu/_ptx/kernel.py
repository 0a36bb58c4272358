"""A kernel, and the cutting of its grid into batches."""

import functools
import math
import sys
import threading
from collections import deque

import numpy as np

from .limits import BATCH_BYTES, BATCH_THREADS, MAX_SHARED_BYTES, RESIDENT_BYTES, RESIDENT_THREADS
from .linker import lay_out, link
from .memory import Memory
from .program import Image, Program
from .scheduler import Scheduler
from .state import Batch, Dim, Launch
from .syntax import Function, align_up


class Kernel:
    """An entry of a module. `params` holds each parameter's (offset, size) in bytes."""

    def __init__(self, image: Image, function: Function, memory: Memory) -> None:
        self.name = function.name
        self.params = [(each.offset, each.size) for each in function.params]
        self.param_bytes = max((offset + size for offset, size in self.params), default=0)
        most, required = function.directives.get(".maxntid"), function.directives.get(".reqntid")
        self.max_threads = math.prod(most) if most else None
        self.required_block = (*required, 1, 1)[:3] if required else None
        self._image = image
        self._function = function
        self._memory = memory
        self._lock = threading.Lock()
        self._linked = False

    def __repr__(self) -> str:
        return f"<Kernel {self.name}>"

    @functools.cached_property
    def _program(self) -> Program:
        return lay_out(self._image, self._function)

    @property
    def shared_bytes(self) -> int:
        """Static shared memory of one block."""
        with self._lock:
            return self._program.shared_bytes

    @property
    def local_bytes(self) -> int:
        """Local memory that the kernel and the functions it calls declare for one thread."""
        with self._lock:
            return sum(function.local_bytes for function in self._program.functions)

    def prepare(self) -> None:
        """Decode the kernel, once. Raises UnsupportedError for what the executor lacks, else PTXError."""
        with self._lock:
            if not self._linked:
                link(self._program)
                self._linked = True

    def launch(
        self, grid: Dim, block: Dim, dynamic_shared: int, params: bytes, *, cooperative: bool = False
    ) -> None:
        """Run the whole grid. Raises KernelFault, or ValueError for a launch that no GPU would take."""
        self.prepare()
        if min(*grid, *block) < 1 or math.prod(block) > 1024 or math.prod(grid) >= 1 << 63:
            raise ValueError(f"{self.name} cannot run with grid {grid} and block {block}")
        if not 0 <= dynamic_shared <= MAX_SHARED_BYTES - self.shared_bytes:
            raise ValueError(f"{self.name} cannot have {dynamic_shared} bytes of dynamic shared memory")
        if len(params) < self.param_bytes:
            raise ValueError(f"{self.name} takes {self.param_bytes} bytes of parameters, not {len(params)}")
        padded = np.frombuffer(bytes(params).ljust(align_up(len(params) + 1, 32), b"\0"), np.uint8).copy()
        launch = Launch(self._program, self._memory, grid, block, dynamic_shared, padded)
        workspace = self._memory.allocate(256, "grid workspace") if cooperative else None
        try:
            launch.grid_workspace = workspace.address if workspace else 0
            with np.errstate(all="ignore"):
                _run(launch, cooperative)
        finally:
            if workspace:
                self._memory.free(workspace)
            if launch.printed:
                sys.stdout.flush()


def _run(launch: Launch, cooperative: bool) -> None:
    """Run batches one after another, adding another only while all that have begun are waiting."""
    total, lanes = math.prod(launch.grid), launch.block_lanes
    block_bytes = lanes * launch.program.thread_bytes + launch.shared_end
    per_batch = max(1, min(BATCH_THREADS // lanes, BATCH_BYTES // block_bytes))
    resident_blocks = total if cooperative else min(RESIDENT_THREADS / lanes, RESIDENT_BYTES / block_bytes)
    most_resident = math.ceil(resident_blocks / per_batch)
    resident: deque[Scheduler] = deque()
    started, spare = 0, None
    while resident or started < total:
        if started < total and len(resident) < most_resident:
            blocks = min(per_batch, total - started)
            resident.append(spare if spare and blocks == per_batch else Scheduler(Batch(launch, blocks)))
            resident[-1].begin(started)
            started, spare = started + blocks, None
        for _ in range(len(resident)):
            if resident[0].run():
                spare = resident.popleft()
            else:
                resident.rotate(-1)
