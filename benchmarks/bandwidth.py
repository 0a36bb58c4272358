"""Copies between pinned and device memory, against the same copies from C. Needs a GPU."""

import ctypes
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from cupola.core import Buffer, Device, PinnedMemoryResource, Stream

from . import timing
from .results import Figure

MIB = 1 << 20
TOTAL = 64 * MIB  # queued as copies of one size, and then waited for
SIZES = (MIB, 8 * MIB, TOTAL)
SECONDS_FOR_A_ROW = 0.8
TARGET = 1.02


def run(rounds: int) -> Iterator[Figure]:
    device = Device()
    device.set_current()
    copies = timing.build("bandwidth.c", "cuda").copies
    copies.argtypes = [*[ctypes.c_size_t] * 3, ctypes.c_int, ctypes.c_int, ctypes.c_size_t]
    with device.create_stream() as stream, PinnedMemoryResource() as pinned:
        for size in SIZES:
            with pinned.allocate(size, stream=stream) as host, device.allocate(size, stream=stream) as memory:
                for direction, source, target in ("to", host, memory), ("from", memory, host):
                    count = TOTAL // size
                    arguments = target.handle, source.handle, size, count, source is host, int(stream.handle)
                    ours, theirs = _medians(
                        rounds,
                        partial(_in_python, target, source, count, stream),
                        partial(_in_c, copies, arguments),
                    )
                    name = f"pinned copies of {size // MIB} MiB {direction} the device"
                    name += f" (C: {TOTAL / theirs / 1e9:.1f} GB/s)"
                    scale = 1e6 / count
                    yield Figure(name, "µs", ours * scale, theirs * scale, against="C", target=TARGET)


def _in_python(target: Buffer, source: Buffer, count: int, stream: Stream) -> None:
    for _ in range(count):
        source.copy_to(target, stream=stream)
    stream.sync()


def _in_c(copies: Any, arguments: tuple[int, ...]) -> None:
    if status := copies(*arguments):
        raise RuntimeError(f"a copy in C failed with status {status}")


def _medians(rounds: int, *contenders: Callable[[], None]) -> list[float]:
    """Seconds for each. They take turns to go first, after a round that is not counted."""
    times: dict[Callable[[], None], list[float]] = {contender: [] for contender in contenders}
    deadline = time.perf_counter() + SECONDS_FOR_A_ROW
    for turn in range(rounds + 1):
        if turn > 2 and time.perf_counter() > deadline:
            break
        for contender in contenders[:: -1 if turn % 2 else 1]:
            start = time.perf_counter()
            contender()
            times[contender].append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times.values()]
