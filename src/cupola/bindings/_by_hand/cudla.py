"""cuDLA's companion."""

from typing import Any

from .._errors import CUDAError
from .._library import library
from .._loader import SharedObject
from . import status_error

_cudla = library("cudla")


class CudlaError(CUDAError):
    """A cuDLA call failed."""


def open_library() -> SharedObject:
    return SharedObject("cudla")


def failure(function: str, number: int, first_argument: object) -> CUDAError:
    return status_error(CudlaError, _cudla.types.named("cudlaStatus").cls(number), function)


def check_status(status: int) -> None:
    """Raise CudlaError unless `status` is success."""
    if status:
        raise failure("a cuDLA call", status, None)


def get_last_error(dev_handle: int) -> int:
    """The status of the latest task that failed on the device."""
    return int(_cudla.raw("cudlaGetLastError")(dev_handle)[0])


def module_get_attributes(h_module: int, attr_type: int) -> Any:
    """A count of tensors, or a list of their ModuleTensorDescriptor."""
    kinds = _cudla.types.named("cudlaModuleAttributeType").cls
    name = kinds(attr_type).name
    attribute = _cudla.types.named("cudlaModuleAttribute").cls()
    call = _cudla.raw("cudlaModuleGetAttributes", checked=True)
    if name.startswith("NUM_"):
        call(h_module, attr_type, attribute)
        return attribute.num_input_tensors  # the members of the union share their place
    if not name.endswith("_DESCRIPTORS"):
        raise ValueError(f"no type of value is known for the module attribute {attr_type}")
    count = module_get_attributes(h_module, kinds[f"NUM_{name.removesuffix('_DESCRIPTORS').rstrip('S')}S"])
    attribute.input_tensor_desc = block = _cudla.types.named("cudlaModuleTensorDescriptor").cls._zeros(count)
    call(h_module, attr_type, attribute)
    return [block._part(index, 1) for index in range(count)]
