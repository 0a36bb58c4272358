"""One exception class for each of NVML's statuses."""

from typing import Any

from ..._errors import CUDAError, MissingFunctionError
from ..._library import library

_nvml = library("nvml")
_INSUFFICIENT_SIZE = 7
_by_name: dict[str, type["NvmlError"]] = {}


class NvmlError(CUDAError):
    """An NVML call failed. Each known status has a subclass."""

    __module__ = _nvml.module

    def __init__(self, status: int, function: str | None = None) -> None:
        self.status, self.function = _nvml.types.named("nvmlReturn_t").cls(status), function
        text = _nvml.raw("nvmlErrorString", True)(status)
        super().__init__(f"{function}: {text}" if function else text)

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__ and cls.__name__.endswith("Error"):
            cls.__module__ = _nvml.module
            _by_name[cls.__name__.removeprefix("Nvml").removesuffix("Error").upper()] = cls

    def __reduce__(self) -> tuple[Any, ...]:
        """Keeps the text, since the process that unpickles this may have no NVML to ask."""
        return _restored, (type(self), *self.args), vars(self)


def _restored(cls: type[NvmlError], *args: object) -> NvmlError:
    return cls.__new__(cls, *args)


class UninitializedError(NvmlError):
    """`init_v2()` has not been called."""


class InvalidArgumentError(NvmlError):
    """An argument was refused."""


class NotSupportedError(NvmlError):
    """This device cannot do that."""


class NoPermissionError(NvmlError):
    """This user may not do that."""


class AlreadyInitializedError(NvmlError):
    """NVML was initialised before."""


class NotFoundError(NvmlError):
    """Nothing matched the query."""


class InsufficientSizeError(NvmlError):
    """A buffer was too small."""


class InsufficientPowerError(NvmlError):
    """A power cable is not attached."""


class DriverNotLoadedError(NvmlError):
    """The kernel driver is not running."""


class NvmlTimeoutError(NvmlError):
    """The wait ended with nothing to report."""


class IrqIssueError(NvmlError):
    """The kernel found a fault in a GPU's interrupts."""


class LibraryNotFoundError(NvmlError):
    """NVML could not load a library that it needs."""


class FunctionNotFoundError(NvmlError):
    """This version of NVML lacks the function."""


class CorruptedInforomError(NvmlError):
    """The infoROM is damaged."""


class GpuIsLostError(NvmlError):
    """The GPU can no longer be reached."""


class ResetRequiredError(NvmlError):
    """The GPU must be reset first."""


class OperatingSystemError(NvmlError):
    """The operating system denied access to the GPU."""


class LibRmVersionMismatchError(NvmlError):
    """The library and the kernel driver are of different versions."""


class InUseError(NvmlError):
    """The GPU is busy."""


class NvmlMemoryError(NvmlError):
    """NVML ran out of memory."""


class NoDataError(NvmlError):
    """There is nothing to return."""


class VgpuEccNotSupportedError(NvmlError):
    """ECC rules out that vGPU operation."""


class InsufficientResourcesError(NvmlError):
    """Something other than memory ran out."""


class FreqNotSupportedError(NvmlError):
    """The device has no such frequency."""


class ArgumentVersionMismatchError(NvmlError):
    """This driver does not know that version of the struct."""


class DeprecatedError(NvmlError):
    """This driver has dropped the function."""


class NotReadyError(NvmlError):
    """It is too early for that request."""


class GpuNotFoundError(NvmlError):
    """There is no GPU."""


class InvalidStateError(NvmlError):
    """The object is in the wrong state for that."""


class ResetTypeNotSupportedError(NvmlError):
    """The device cannot be reset in that way."""


class UnknownError(NvmlError):
    """The driver failed without saying why."""


MemoryError = NvmlMemoryError
TimeoutError = NvmlTimeoutError


class MissingFunction(FunctionNotFoundError, MissingFunctionError):
    """The driver is older than the function."""

    def __init__(self, message: str) -> None:
        CUDAError.__init__(self, message)
        self.status = _nvml.types.named("nvmlReturn_t").cls.ERROR_FUNCTION_NOT_FOUND


def failure(function: str | None, number: int, first_argument: object = None) -> NvmlError:
    name = _nvml.types.named("nvmlReturn_t").cls(number).name
    error = _by_name.get(name.removeprefix("ERROR_").replace("_", ""), NvmlError)(number, function)
    if isinstance(error, UninitializedError):
        error.add_note(
            "Start NVML in each process, also after a fork: call init_v2(), or make a system.Device."
        )
    return error


def check_status(status: int) -> int:
    """Raises the exception for a status other than 0, such as a FieldValue's `nvml_return`."""
    if status:
        raise failure(None, status)
    return 0


def check_status_size(status: int) -> int:
    """As `check_status`, but lets ERROR_INSUFFICIENT_SIZE pass."""
    return 0 if status == _INSUFFICIENT_SIZE else check_status(status)
