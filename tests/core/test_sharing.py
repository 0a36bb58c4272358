"""Pools and buffers that go to other processes."""

import copy
import multiprocessing
import os
import pickle
import uuid

import numpy as np
import pytest
from support import download, run_python

from cupola.bindings import driver as raw
from cupola.core import Buffer, CUDAError, DeviceMemoryResource, PinnedMemoryResource

EXCHANGE = """
import multiprocessing, pickle
import numpy as np
from cupola.core import Device, DeviceMemoryResource, PinnedMemoryResource, VirtualMemoryResource

def read(buffer, stream):
    return buffer[:8].copy_to(np.empty(8, np.uint8), stream=stream).tolist()

def child(pipe, queue, pool, *given):
    device = Device()
    device.set_current()
    stream = device.create_stream()
    assert pool.is_mapped and given[0].memory_resource is pool
    buffers = [*given, *queue.get(), pickle.loads(pipe.recv_bytes())]
    for index, buffer in enumerate(buffers):
        assert buffer.is_mapped and read(buffer, stream) == [index] * 8, index
        buffer[:4].fill(100 + index, stream=stream)
    stream.sync()
    pipe.send(buffers[0])
    pipe.recv()

if __name__ == "__main__":
    device = Device()
    device.set_current()
    stream, spawn = device.create_stream(), multiprocessing.get_context("spawn")
    pool, pinned = DeviceMemoryResource(device, {"ipc_enabled": True}), PinnedMemoryResource({"ipc_enabled": True})
    virtual = VirtualMemoryResource(device)
    buffers = [resource.allocate(64, stream=stream) for resource in (pool, pinned, virtual) * 2 + (pool,)]
    buffers[3:6] = buffers[3][16:], buffers[4], virtual.modify_allocation(buffers[5], 3 << 20)[2 << 20 :]
    for index, buffer in enumerate(buffers):
        buffer.fill(index, stream=stream)
    stream.sync()
    (here, there), queue = spawn.Pipe(), spawn.Queue()
    process = spawn.Process(target=child, args=(there, queue, pool, *buffers[:3]))
    process.start()
    there.close()
    queue.put(buffers[3:6])
    here.send_bytes(pickle.dumps(buffers[6]))
    with here.recv() as returned:
        assert read(returned, stream) == [100] * 4 + [0] * 4
    here.send("done")
    process.join()
    for index, buffer in enumerate(buffers):
        assert not buffer.is_mapped and read(buffer, stream) == [100 + index] * 4 + [index] * 4
    print(process.exitcode)
"""

AFTERMATH = """
import numpy as np
from support import download
from cupola.core import Buffer, Device, DeviceMemoryResource, GraphMemoryResource, PinnedMemoryResource

device = Device()
device.set_current()
stream = device.create_stream()
out = device.allocate(64, stream=stream)

def import_and_close(size):
    with (
        PinnedMemoryResource({"ipc_enabled": True, "max_size": size}) as pool,
        PinnedMemoryResource.from_allocation_handle(int(pool.allocation_handle)) as mapped,
    ):
        with pool.allocate(64, stream=stream) as buffer:
            stream.sync()
            Buffer.from_ipc_descriptor(mapped, buffer.ipc_descriptor, stream=stream).close()
        device.sync()

def use(resource, queue, byte):
    with resource.allocate(64, stream=queue) as buffer:
        buffer.fill(byte, stream=queue)
        buffer.copy_to(out, stream=queue)

for size in 0, 64 << 20:
    import_and_close(size)
    for options in {"max_size": 0}, {"max_size": 64 << 20}:
        with DeviceMemoryResource(device, options) as first, PinnedMemoryResource(options) as second:
            for byte, pool in enumerate([first, second]):
                use(pool, stream, byte)
                print(download(stream, out, np.uint8)[0], end="")
    with device.create_graph_builder().begin_building() as builder:
        use(GraphMemoryResource(device), builder, 2)
        builder.end_building().complete().launch(stream)
        print(download(stream, out, np.uint8)[0])
"""


@pytest.fixture(params=["device", "pinned"])
def pools(request, device):
    """A pool, and a mapping of it such as another process would have."""
    cls, where = (DeviceMemoryResource, [device]) if request.param == "device" else (PinnedMemoryResource, [])
    with (
        cls(*where, {"ipc_enabled": True}) as pool,
        cls.from_allocation_handle(*where, int(pool.allocation_handle)) as mapped,
    ):
        yield pool, mapped
        device.sync()


def filled(pool, stream):
    buffer = pool.allocate(100, stream=stream)
    buffer.fill(7, stream=stream)
    stream.sync()
    return buffer


def test_every_kind_of_buffer_goes_to_a_spawned_process_and_is_shared(tmp_path):
    (tmp_path / "exchange.py").write_text(EXCHANGE)
    assert (
        run_python("import runpy; runpy.run_path('exchange.py', run_name='__main__')", cwd=tmp_path).stdout
        == "0\n"
    )


@pytest.mark.gpu
def test_new_pools_and_graphs_work_after_a_mapped_pinned_pool_is_closed():
    """In a new process, where they are given the addresses that it had. Driver 580 leaves those mapped."""
    assert run_python(AFTERMATH).stdout == "01012\n01012\n"


def test_a_mapped_pool_only_receives(pools, stream):
    pool, mapped = pools
    assert [(p.is_ipc_enabled, p.is_mapped, p.is_handle_owned) for p in pools] == [
        (True, False, True),
        (True, True, True),
    ]
    assert pool.uuid == pool.allocation_handle.uuid != mapped.uuid is None
    with pytest.raises(TypeError, match="cannot allocate"):
        mapped.allocate(8, stream=stream)
    buffer = filled(pool, stream)
    with pytest.raises(CUDAError, match="from_allocation_handle"):
        Buffer.from_ipc_descriptor(pool, buffer.ipc_descriptor, stream=stream)
    with pytest.raises(TypeError, match="not bytes"):
        Buffer.from_ipc_descriptor(mapped, bytes(64), stream=stream)


def test_device_memory_cannot_be_imported_as_pinned_or_the_reverse(pools, device, stream):
    buffer, fd = filled(pools[0], stream), int(pools[0].allocation_handle)
    if buffer.is_host_accessible:
        mistaken = DeviceMemoryResource.from_allocation_handle(device, fd)
    else:
        mistaken = PinnedMemoryResource.from_allocation_handle(fd)
    with pytest.raises(ValueError, match=f"mapped as a {type(mistaken).__name__}"):
        Buffer.from_ipc_descriptor(mistaken, buffer.ipc_descriptor, stream=stream)


def test_a_buffer_that_is_imported_twice_stays_until_both_are_closed(pools, device, stream):
    buffer = filled(pools[0], stream)
    for _ in range(2):
        first, second = (
            Buffer.from_ipc_descriptor(pools[1], buffer.ipc_descriptor, stream=s)
            for s in (device.create_stream(), stream)
        )
        assert second.ipc_descriptor == buffer.ipc_descriptor and second.owner is None
        first.close()
        device.sync()
        assert download(stream, second, np.uint8).tolist() == [7] * 100
        address = second.handle
        second.close()
        stream.sync()
        assert raw.cuMemGetAddressRange(address)[0]


def test_an_import_outlives_the_closing_of_its_pool(pools, stream):
    buffer = filled(pools[0], stream)
    with Buffer.from_ipc_descriptor(pools[1], buffer.ipc_descriptor, stream=stream) as imported:
        pools[1].close()
        assert download(stream, imported, np.uint8).tolist() == [7] * 100
    with pytest.raises(RuntimeError, match="closed"):
        Buffer.from_ipc_descriptor(pools[1], buffer.ipc_descriptor, stream=stream)


def test_a_forged_descriptor_is_refused_and_spoils_nothing(pools, stream):
    buffer = filled(pools[0], stream)
    rebuild, (payload, checksum, size) = buffer.ipc_descriptor.__reduce__()
    altered = payload[:36] + b"\1" + payload[37:]
    for content, claimed in (payload[:-1], size), (payload.hex(), size), (altered, size), (payload, -1):
        with pytest.raises(ValueError, match="IPC descriptor"):
            rebuild(content, checksum, claimed)
    imports = []
    for _ in range(2):
        with pytest.raises(ValueError, match="says 101 bytes, but the memory has 100"):
            Buffer.from_ipc_descriptor(pools[1], rebuild(payload, checksum, 101), stream=stream)
        imports.append(Buffer.from_ipc_descriptor(pools[1], rebuild(payload, checksum, 60), stream=stream))
        assert download(stream, imports[0], np.uint8).tolist() == [7] * 60


def test_plain_pickle_finds_a_registered_pool(pools, stream):
    pool, mapped = pools
    buffers = filled(pool, stream), pool.allocate(0, stream=stream)
    pickled = pickle.dumps((buffers[0][90:], buffers[1]))
    with pytest.raises(RuntimeError, match="was not found"):
        pickle.loads(pickled)
    with pytest.raises(ValueError, match="cannot be registered"):
        pool.register(uuid.uuid4())
    assert mapped.register(pool.uuid) is pool.register(pool.uuid) is pool.from_registry(pool.uuid) is mapped
    part, empty = pickle.loads(pickled)
    assert part.memory_resource is mapped and empty.size == 0
    assert download(stream, part, np.uint8).tolist() == [7] * 10
    with pytest.raises(RuntimeError, match="a slice has no descriptor"):
        _ = part.ipc_descriptor


def test_closing_a_pool_closes_its_file_descriptor(pools):
    handle = pools[0].allocation_handle
    fd = int(handle)
    assert not os.get_inheritable(fd)
    with pytest.raises(TypeError, match="multiprocessing"):
        pickle.dumps(handle)
    pools[0].close()
    assert (handle.is_closed, handle.handle) == (True, -1)
    with pytest.raises(RuntimeError, match="closed"):
        multiprocessing.Pipe()[0].send(pools[0])


def test_other_memory_says_how_to_share(device, stream):
    pool = device.memory_resource
    assert (pool.is_ipc_enabled, pool.is_mapped, pool.uuid) == (False, False, None)
    buffer = pool.allocate(8, stream=stream)
    for each in pool, buffer, buffer[:4], Buffer.from_handle(buffer.handle, 8):
        for error in RuntimeError, TypeError:
            for duplicate in pickle.dumps, copy.deepcopy:
                with pytest.raises(error, match="ipc_enabled=True"):
                    duplicate(each)


def test_importing_core_loads_nothing_for_sharing():
    run_python("import sys, cupola.core; assert not {'multiprocessing', 'uuid'} & set(sys.modules)")
