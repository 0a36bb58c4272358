"""Keeps a kernel to 16 multiprocessors, which leaves the rest of the GPU free for other work."""

# Needs: gpu

import numpy as np

from cupola.core import ContextOptions, Device, LaunchConfig, Program, SMResourceOptions, launch

SOURCE = '__global__ void where(unsigned *sm) { asm("mov.u32 %0, %%smid;" : "=r"(sm[blockIdx.x])); }'
BLOCKS = 4096

with Device(0) as device:
    (share,), rest = device.resources.sm.split(SMResourceOptions(count=16))
    with device.create_context(ContextOptions([share])) as green, green.create_stream() as stream:
        seen = device.allocate(4 * BLOCKS, stream=stream)
        where = Program(SOURCE, "c++").compile("cubin").get_kernel("where")
        launch(stream, LaunchConfig(grid=BLOCKS, block=256), where, seen)
        used = set(seen.copy_to(np.empty(BLOCKS, np.uint32), stream=stream))

    assert len(used) == share.sm_count
    print(f"{BLOCKS} blocks ran on {len(used)} multiprocessors, and {rest.sm_count} stayed free")
