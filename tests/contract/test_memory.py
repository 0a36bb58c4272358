"""What any driver does with managed, virtual and shared memory, where core relies on it or hides it."""

import os

import pytest

from cupola.bindings import driver as raw
from cupola.bindings.checked import driver
from cupola.core import DeviceMemoryResource
from cupola.core._memory.location import grant, place

STEP = 2 << 20
POSIX_FD = driver.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR


def name(result):
    return result[0].name.removeprefix("CUDA_").removeprefix("ERROR_")


def test_each_line_has_its_own_way_to_name_a_location(stream):
    where = place("DEVICE", 0) if driver.CUDA_VERSION >= 13000 else 0
    flags, key = [0] * (driver.CUDA_VERSION >= 13000), driver.CUmem_range_attribute
    keys = key.CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION, key.CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION
    pointer = driver.cuMemAllocManaged(4096, 1)
    assert [driver.cuMemRangeGetAttribute(4, each, pointer, 4096) for each in keys] == [-2, -2]
    driver.cuMemAdvise(pointer, 4096, driver.CUmem_advise.CU_MEM_ADVISE_SET_PREFERRED_LOCATION, where)
    driver.cuMemPrefetchAsync(pointer, 4096, where, *flags, stream.handle)
    stream.sync()
    assert [driver.cuMemRangeGetAttribute(4, each, pointer, 4096) for each in keys] == [0, 0]
    driver.cuMemFree(pointer)


def test_a_pointer_that_is_imported_twice_goes_with_the_first_free(device, stream):
    with (
        DeviceMemoryResource(device, {"ipc_enabled": True}) as pool,
        pool.allocate(100, stream=stream) as buffer,
    ):
        stream.sync()
        fd = driver.cuMemPoolExportToShareableHandle(pool.handle, POSIX_FD, 0)
        mapped = driver.cuMemPoolImportFromShareableHandle(fd, POSIX_FD, 0)
        os.close(fd)
        exported = driver.cuMemPoolExportPointer(buffer.handle)
        assert name(raw.cuMemPoolImportPointer(pool.handle, exported)) == "INVALID_VALUE"
        first, second = (driver.cuMemPoolImportPointer(mapped, exported) for _ in range(2))
        assert first == second != buffer.handle and driver.cuMemGetAddressRange(first) == (first, 100)
        driver.cuMemFreeAsync(first, stream.handle)
        stream.sync()
        assert name(raw.cuMemGetAddressRange(second)) == "NOT_FOUND"
        driver.cuMemPoolDestroy(mapped)


@pytest.mark.usefixtures("device")
def test_virtual_memory_is_mapped_whole_and_opened_on_request():
    properties = driver.CUmemAllocationProp()
    properties.type, properties.location = 1, place("DEVICE", 0)
    assert name(raw.cuMemCreate(STEP + 1, properties, 0)) == "INVALID_VALUE"
    address, handle = driver.cuMemAddressReserve(2 * STEP, 0, 0, 0), driver.cuMemCreate(STEP, properties, 0)
    assert name(raw.cuMemMap(address, 2 * STEP, 0, handle, 0)) == "NOT_SUPPORTED"
    driver.cuMemMap(address, STEP, 0, handle, 0)
    assert name(raw.cuMemMap(address, STEP, 0, handle, 0)) == "INVALID_VALUE"
    driver.cuMemRelease(handle)
    assert driver.cuMemGetAccess(properties.location, address) == 0
    driver.cuMemSetAccess(address, STEP, [grant(properties.location)], 1)
    driver.cuMemsetD8(address, 5, STEP)
    driver.cuMemcpyDtoH(last := bytearray(2), int(address) + STEP - 2, 2)
    assert last == b"\5\5"
    driver.cuMemUnmap(address, STEP)
    driver.cuMemAddressFree(address, 2 * STEP)
