import os

import numpy as np
import pytest
from support import download, upload

from cupola.bindings import cufile
from cupola.bindings.checked import CUDAError


def test_the_library_answers_without_a_gpu():
    assert cufile.get_version() > 1000
    assert "success" in cufile.op_status_error(cufile.OpError.SUCCESS).lower()


def test_a_failure_carries_both_halves_of_its_status():
    error = cufile._library("cufile").failure("driver_open", cufile.OpError.CUDA_DRIVER_ERROR | 2 << 32)
    assert isinstance(error, cufile.cuFileError) and isinstance(error, CUDAError)
    assert (error.status.name, error.cuda_error.name) == ("CUDA_DRIVER_ERROR", "CUDA_ERROR_OUT_OF_MEMORY")


def test_a_transfer_must_fit_a_host_buffer():
    with pytest.raises(ValueError, match="4 bytes at offset 6 do not fit"):
        cufile.read(0, bytearray(8), 4, 0, 6)


def test_arrays_must_be_as_long_as_their_counts_say():
    with pytest.raises(ValueError, match="has 8 bytes, but len asks for 16"):
        cufile.set_parameter_posix_pool_slab_array(np.zeros(2, np.uint64), np.zeros(1, np.uint64), 2)
    with pytest.raises(ValueError, match="has 1 items, but nr asks for 2"):
        cufile.batch_io_get_status(0, 1, np.array([2], np.uint32), cufile.IOEvents(1), 0)


@pytest.mark.gpu
@pytest.mark.skipif(not os.path.isdir("/run/udev"), reason="cuFile asks udev about the file's volume")
def test_a_write_and_a_read_round_trip(stream, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # cuFile writes its log to the current directory
    data = np.random.default_rng(0).integers(0, 256, 1 << 16, np.uint8)
    source, target = upload(stream, data), upload(stream, np.zeros_like(data))
    stream.sync()
    description = cufile.Descr()
    description.type = cufile.FileHandleType.OPAQUE_FD
    description.handle.fd = descriptor = os.open("data", os.O_CREAT | os.O_RDWR)
    cufile.driver_open()
    handle = cufile.handle_register(description.ptr)
    assert cufile.write(handle, source.handle, data.size, 0, 0) == data.size
    assert cufile.read(handle, target.handle, data.size, 0, 0) == data.size
    with pytest.raises(cufile.cuFileError):
        cufile.read(handle, 0, data.size, 0, 0)
    cufile.handle_deregister(handle)
    cufile.driver_close()
    os.close(descriptor)
    assert (tmp_path / "data").read_bytes() == download(stream, target, np.uint8).tobytes() == data.tobytes()
