"""Each MPI rank passes a Buffer to the next. Run it alone, or with `mpiexec -n 4 python mpi_ring.py`.

mpi4py takes a Buffer through DLPack. These are pinned, which every MPI can read. Only a CUDA-aware MPI may be
given device memory; any other crashes on it.
"""
# Needs: mpi4py

import numpy as np
from mpi4py import MPI

from cupola.core import Device, LaunchConfig, LegacyPinnedMemoryResource, Program, launch

SOURCE = "__global__ void count_from(int first, int *out) { out[threadIdx.x] = first + threadIdx.x; }"
COUNT = 64

world = MPI.COMM_WORLD
before, after = (world.rank - 1) % world.size, (world.rank + 1) % world.size
devices = Device.get_all_devices()
device = devices[world.rank % len(devices)]
device.set_current()
stream = device.create_stream()

both = LegacyPinnedMemoryResource().allocate(2 * 4 * COUNT)
outgoing, incoming = both[: 4 * COUNT], both[4 * COUNT :]
kernel = Program(SOURCE, "c++").compile("cubin").get_kernel("count_from")
launch(stream, LaunchConfig(grid=1, block=COUNT), kernel, 1000 * (world.rank + 1), outgoing)
stream.sync()  # MPI knows nothing of streams

world.Sendrecv([outgoing, MPI.INT], dest=after, recvbuf=[incoming, MPI.INT], source=before)

assert (np.from_dlpack(incoming).view(np.int32) == 1000 * (before + 1) + np.arange(COUNT)).all()
if world.rank == 0:
    print(f"a ring of {world.size} passed {outgoing.size} bytes each")
