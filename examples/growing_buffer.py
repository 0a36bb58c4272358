"""A buffer of virtual memory grows as batches arrive, and what it already holds is never copied."""

import numpy as np

from cupola.core import Device, VirtualMemoryResource

device = Device()
device.set_current()
stream = device.create_stream()
resource = VirtualMemoryResource(device)

batches = [np.full(300_000, number, np.float32) for number in range(5)]
buffer, used = resource.allocate(0, stream=stream), 0
for batch in batches:
    if used + batch.nbytes > buffer.size:
        buffer = resource.modify_allocation(buffer, used + batch.nbytes)
    buffer[used : used + batch.nbytes].copy_from(batch, stream=stream)
    used += batch.nbytes

result = buffer[:used].copy_to(np.empty(used // 4, np.float32), stream=stream)
assert (result == np.concatenate(batches)).all()
print(f"{len(batches)} batches fill {used:,} of {buffer.size:,} bytes")
