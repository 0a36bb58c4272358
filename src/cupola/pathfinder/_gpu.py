"""Asks whether there is a GPU, without committing the bindings to its driver."""

from . import _dlopen
from ._catalogue import MAJORS, OLDEST_DRIVER
from ._errors import DynamicLibNotFoundError
from ._libraries import load_nvidia_dynamic_lib

STUB_LIBRARY = 34  # the status that every function of a stub returns


def why_no_gpu() -> str | None:
    """None if the NVIDIA driver starts, which it does only with a GPU."""
    try:
        driver = load_nvidia_dynamic_lib("cuda")
    except DynamicLibNotFoundError:
        return "no NVIDIA driver was found"
    status = _dlopen.call(driver._handle_uint, "cuInit", 0)
    if status == STUB_LIBRARY:
        return f"{driver.abs_path} is a stub and not a driver"
    return None if status == 0 else f"the NVIDIA driver found no usable GPU (status {status})"


def why_driver_is_insufficient(major: int) -> str | None:
    """The cause and the cure of the runtime's error 35 on that line, or None if the driver will do."""
    try:
        handle = load_nvidia_dynamic_lib("cuda")._handle_uint
    except DynamicLibNotFoundError as error:
        return str(error)
    version = _dlopen.read_version(handle, "cuDriverGetVersion", 1)
    if not version or version[0] // 1000 >= major:
        return None
    limit, minor = version[0] // 1000, version[0] % 1000 // 10
    cure = cure_for_old_driver(major, limit)
    return f"CUDA {major} is in use, but the driver supports CUDA {limit}.{minor}. {cure}"


def cure_for_old_driver(major: int, limit: int) -> str:
    update = f"Update the driver to release {OLDEST_DRIVER[major]} or newer"
    if limit not in MAJORS:
        return f"{update}."
    return f'{update}, or run `pip install "cupola[cu{limit}]"` and set CUPOLA_CUDA={limit}.'
