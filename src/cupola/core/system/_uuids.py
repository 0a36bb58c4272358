"""CUDA and NVML know a GPU by the same UUID, but only NVML gives it a prefix."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from ...bindings import nvml
from ...bindings._errors import CUDAError, failed
from .._base import backrefs
from .._base.driver import device_count, driver

if TYPE_CHECKING:
    from .._device import Device as CudaDevice

_PREFIXES = ("GPU-", "MIG-", "DLA-")


class _AllHiddenError(CUDAError, RuntimeError):
    """CUDA refuses to start when it sees no GPU at all."""


def without_prefix(uuid: str) -> str:
    return uuid[4:] if uuid.startswith(_PREFIXES) else uuid


def nvml_handle(uuid: bytes | str) -> int:
    """For a UUID with no prefix, tries the one of each kind of device."""
    text = uuid.decode(errors="replace") if isinstance(uuid, bytes) else uuid
    if isinstance(text, str) and not text.startswith(_PREFIXES):
        for prefix in _PREFIXES:
            with contextlib.suppress(nvml.InvalidArgumentError, nvml.NotFoundError):
                return int(nvml.device_get_handle_by_uuid(prefix + text))
    return int(nvml.device_get_handle_by_uuid(text))


def cuda_device(uuid: str) -> CudaDevice:
    unseen = (
        f"CUDA does not see {uuid}. CUDA_VISIBLE_DEVICES may hide it; "
        "and of a GPU in MIG mode, CUDA sees only the MIG devices."
    )
    try:
        count = device_count()
    except CUDAError as error:
        if error.status is None or error.status != driver.CUresult.CUDA_ERROR_NO_DEVICE:
            raise
        raise failed(_AllHiddenError(unseen), str(error.function), error.status) from error
    for device in map(backrefs.device, range(count)):
        if device.uuid == without_prefix(uuid):
            return device
    raise RuntimeError(unseen)
