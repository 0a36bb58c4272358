import os
import pickle

import numpy as np
import pytest
from support import ONE_THREAD, compiled, download, run_python

from cupola.bindings import driver as raw
from cupola.bindings.checked import driver
from cupola.core import (
    Buffer,
    CUDAError,
    VirtualMemoryBuffer,
    VirtualMemoryResource,
    VirtualMemoryResourceOptions,
    launch,
)
from cupola.core._memory.location import place
from cupola.core._memory.virtual_descriptors import VirtualMemoryFabricBufferDescriptor

STEP = 2 << 20

GROWTH = """
import ctypes, mmap
import numpy as np
from support import download
from cupola.bindings import driver as raw
from cupola.core import Device, VirtualMemoryResource

device = Device()
device.set_current()
stream, size = device.create_stream(), 64 << 20  # a driver heeds a hint only for a range that is large enough
with mmap.mmap(-1, 32 * size) as room:
    free = ctypes.addressof(ctypes.c_char.from_buffer(room))
free += -free % size

for start, has_room in (free + 2 * size, True), (free + 10 * size, False):
    resource = VirtualMemoryResource(device, {"addr_hint": start})
    first = resource.allocate(size, stream=stream)
    obstacle = None if has_room else VirtualMemoryResource(device, {"addr_hint": start + size}).allocate(size)
    if first.handle != start or (obstacle and obstacle.handle != start + size):
        print("unheeded")
        continue
    grown = resource.modify_allocation(first, 2 * size - 1)
    assert (grown.size, first.size) == (2 * size, size)
    print("in place" if grown.handle == start else "moved")
    data, seam = np.arange(8, dtype=np.int32), slice(size - 16, size + 16)
    grown[seam].copy_from(data, stream=stream)
    np.testing.assert_array_equal(download(stream, first[seam], np.int32), data[:4])
    first.close()
    again, address = resource.modify_allocation(grown, 3 * size), grown.handle
    grown.close()
    np.testing.assert_array_equal(download(stream, again[seam], np.int32), data)
    addresses = [start, address, address + size, again.handle + 2 * size]
    del again
    assert all(raw.cuMemGetAddressRange(each)[0] for each in addresses), "still mapped"
"""


@pytest.fixture
def resource(device):
    return VirtualMemoryResource(device)


def is_mapped(address):
    return not raw.cuMemGetAddressRange(address)[0]


def access(address):
    return int(driver.cuMemGetAccess(place("DEVICE", 0), address))


def test_a_buffer_is_rounded_up_usable_and_unmapped_on_close(resource, stream):
    with resource.allocate(8, stream=stream) as buffer:
        assert isinstance(buffer, VirtualMemoryBuffer) and buffer.owner is None
        assert (buffer.size, buffer.device_id, buffer.memory_resource, buffer.is_mapped) == (
            STEP,
            0,
            resource,
            False,
        )
        buffer[:8].copy_from(np.array([1, 2], np.int32), stream=stream)
        launch(
            stream, ONE_THREAD, compiled("__global__ void k(int *p) { p[1] += 40; }").get_kernel("k"), buffer
        )
        assert download(stream, buffer[:8].copy_to(stream=stream), np.int32).tolist() == [1, 42]
        address = buffer.handle
    assert not is_mapped(address) and resource.allocate(0).size == 0
    buffer.close()
    with pytest.raises(RuntimeError, match="closed"):
        resource.modify_allocation(buffer, 1)


def test_a_grown_buffer_shares_the_memory_of_the_first():
    """In a new process, since a driver that has freed ranges of its own offers those, and heeds no hint."""
    output = run_python(GROWTH).stdout
    if "unheeded" in output and os.environ.get("CUPOLA_DRIVER") != "cpu":
        pytest.skip("the driver did not heed the hint, as it need not")
    assert output == "in place\nmoved\n"


def test_growing_to_a_size_that_is_covered_gives_an_alias(resource):
    first = resource.allocate(STEP)
    alias = resource.modify_allocation(first, 1)
    assert alias == first and alias is not first
    alias.close()
    assert is_mapped(first.handle)
    assert resource.modify_allocation(resource.allocate(0), 1).size == STEP


def test_a_buffer_grows_after_its_stream_was_closed(device, resource):
    with device.create_stream() as stream:
        first = resource.allocate(1, stream=stream)
    grown = resource.modify_allocation(first, 2 * STEP)
    address = grown.handle
    first.close()
    grown.close()
    assert not is_mapped(address)


def test_a_config_applies_to_the_added_memory_alone(device, resource, stream):
    first = resource.allocate(STEP)
    grown = resource.modify_allocation(first, 2 * STEP, VirtualMemoryResourceOptions(self_access="r"))
    assert [access(grown.handle), access(grown.handle + STEP), resource.config.self_access] == [3, 1, "rw"]
    with pytest.raises(ValueError, match="keep the resource's handle_type"):
        resource.modify_allocation(first, 2 * STEP, {"handle_type": None})
    for stranger in device.allocate(8, stream=stream), first[:8], VirtualMemoryResource(device).allocate(1):
        with pytest.raises(TypeError):
            resource.modify_allocation(stranger, 2 * STEP)
    with pytest.raises(MemoryError):
        resource.modify_allocation(first, 1 << 42)
    assert is_mapped(first.handle)


@pytest.mark.parametrize(
    "options", [{"location_type": "host", "handle_type": None}, {"location_type": "host_numa", "numa_id": 0}]
)
def test_host_memory_is_for_numpy(device, options):
    resource = VirtualMemoryResource(device, options)
    assert (resource.device, resource.device_id, resource.is_device_accessible, resource.is_ipc_enabled) == (
        None,
        -1,
        False,
        False,
    )
    first = resource.allocate(1)
    np.from_dlpack(first)[:3] = 1, 2, 3
    assert np.from_dlpack(resource.modify_allocation(first, 2 * STEP))[:3].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"allocation_type": "managed"}, "ManagedMemoryResource"),
        ({"location_type": "gpu"}, "must be one of 'device'"),
        ({"location_type": "host"}, "handle_type=None"),
        ({"location_type": "host_numa"}, "needs a numa_id"),
        ({"location_type": "host_numa_current"}, "use 'host_numa'"),
        ({"numa_id": 0}, "numa_id is for"),
        ({"granularity": None}, "granularity must .* not None"),
        ({"self_access": "w"}, "self_access must .* not 'w'"),
        ({"peers": [99]}, "no device 99"),
        ({"addr_align": 3}, "power of two"),
    ],
)
def test_impossible_options_are_refused(device, options, message):
    with pytest.raises(ValueError, match=message):
        VirtualMemoryResource(device, VirtualMemoryResourceOptions(**options))


def test_an_alignment_is_honoured(device):
    assert VirtualMemoryResource(device, {"addr_align": 1 << 28}).allocate(1).handle % (1 << 28) == 0


def test_the_resource_frees_a_range_that_was_mapped_by_hand(resource):
    properties = driver.CUmemAllocationProp()
    properties.type, properties.location = 1, place("DEVICE", 0)
    address, handle = driver.cuMemAddressReserve(STEP, 0, 0, 0), driver.cuMemCreate(STEP, properties, 0)
    driver.cuMemMap(address, STEP, 0, handle, 0)
    driver.cuMemRelease(handle)
    Buffer.from_handle(address, STEP, resource).close()
    assert not is_mapped(address)


def test_a_descriptor_is_rebuilt_from_its_numbers_and_outlives_the_buffer(resource, stream):
    with resource.modify_allocation(resource.allocate(1), 3 * STEP) as buffer:
        buffer.fill(9, stream=stream)
        stream.sync()
        sent = buffer.ipc_descriptor
    assert (sent.sizes, sent.size, sent.handle_type) == ((STEP, 2 * STEP), 3 * STEP, "posix_fd")
    received, fds = type(sent).from_fds(sent.fds, sent.sizes, size=STEP + 4), sent.fds
    del sent
    for fd in fds:
        with pytest.raises(OSError):
            os.fstat(fd)
    imported = Buffer.from_ipc_descriptor(resource, received, stream=stream)
    assert imported.is_mapped and download(stream, imported, np.uint8).tolist() == [9] * (STEP + 4)
    with pytest.raises(RuntimeError, match="imported memory"):
        _ = resource.modify_allocation(imported, 4 * STEP).ipc_descriptor


def test_a_descriptor_with_wrong_sizes_maps_nothing(device, resource, stream):
    sent = resource.allocate(1).ipc_descriptor
    for sizes, size in ([STEP, STEP], None), ([0], None), ([1.5], None), ([STEP], STEP + 1), ([STEP], -1):
        with pytest.raises(ValueError):
            sent.from_fds(sent.fds, sizes, size=size)
    with pytest.raises(CUDAError, match="cuMemMap"):
        Buffer.from_ipc_descriptor(resource, sent.from_fds(sent.fds, [2 * STEP]), stream=stream)
    with pytest.raises(RuntimeError, match="not IPC-enabled"):
        Buffer.from_ipc_descriptor(VirtualMemoryResource(device, {"handle_type": None}), sent, stream=stream)
    with pytest.raises(TypeError, match="multiprocessing"):
        pickle.dumps(sent)


def test_a_fabric_descriptor_is_plain_data(resource, stream):
    make = VirtualMemoryFabricBufferDescriptor.from_handles
    descriptor = make([bytes(range(64))], [STEP], size=5, owner_uuid="abc")
    assert {descriptor: 1}[pickle.loads(pickle.dumps(descriptor))] and descriptor != make([bytes(64)], [STEP])
    with pytest.raises(ValueError, match="64 bytes, not 3"):
        make([b"abc"], [STEP])
    with pytest.raises(ValueError, match="handle_type is 'fabric'"):
        Buffer.from_ipc_descriptor(resource, descriptor, stream=stream)
