"""Moves a process's GPU state into its host memory and back, which frees the GPU in between. Linux only."""

from collections.abc import Mapping as _Mapping
from typing import Any as _Any
from typing import Literal as _Literal

from ..bindings import checked as _checked
from ..bindings._errors import failed as _failed
from ._base.checks import whole as _whole
from ._base.driver import driver as _driver
from ._base.driver import initialize as _initialize

__all__ = ["Process"]

# Each step: the state that it starts from.
_STEPS = {"Lock": "running", "Checkpoint": "locked", "Restore": "checkpointed", "Unlock": "locked"}
_NEXT = {"running": "lock()", "locked": "checkpoint() or unlock()", "checkpointed": "restore()"}
_UNSUPPORTED = ("CUDA_ERROR_NOT_SUPPORTED", "CUDA_ERROR_NOT_FOUND")


class _UnsupportedError(_checked.CUDAError, RuntimeError):
    """The driver cannot checkpoint processes, or not in the way that was asked for."""


class Process:
    """A process that uses CUDA, this one or another. The steps are lock, checkpoint, restore and unlock."""

    __slots__ = ("_pid",)

    def __init__(self, pid: int) -> None:
        self._pid = _whole("pid", pid, 1, 2**31 - 1)

    @property
    def pid(self) -> int:
        """The operating system's number for the process."""
        return self._pid

    @property
    def state(self) -> _Literal["running", "locked", "checkpointed", "failed"]:
        """Which step the process has reached."""
        name: _Any = self._call("GetState").name.removeprefix("CU_PROCESS_STATE_").lower()
        return name  # type: ignore[no-any-return]

    @property
    def restore_thread_id(self) -> int:
        """The thread in the process on which the driver does the restoring."""
        return int(self._call("GetRestoreThreadId"))

    def lock(self, timeout_ms: int = 0) -> None:
        """Wait for the process's queued work, and block its further CUDA calls. A timeout of 0 is none."""
        arguments = _driver.CUcheckpointLockArgs()
        arguments.timeoutMs = _whole("timeout_ms", timeout_ms, 0, 2**32 - 1)
        self._call("Lock", arguments)

    def checkpoint(self) -> None:
        """Move a locked process's GPU memory to the host, and release its GPUs."""
        self._call("Checkpoint", None)

    def restore(self, gpu_mapping: _Mapping[_Any, _Any] | None = None) -> None:
        """Bring a checkpointed process back to the GPUs, still locked.

        To move it, `gpu_mapping` gives the new UUID for that of every GPU in the machine, hidden ones too.
        """
        self._call("Restore", _restore_arguments(gpu_mapping))

    def unlock(self) -> None:
        """Let a locked process go on."""
        self._call("Unlock", None)

    def _call(self, step: str, *arguments: _Any) -> _Any:
        _initialize()
        try:
            return getattr(_driver, f"cuCheckpointProcess{step}")(self._pid, *arguments)
        except _checked.CUDAError as error:
            if error.status is None:  # the driver lacks the function
                raise
            status = _driver.CUresult(error.status)
            if status.name in _UNSUPPORTED:
                unsupported = _UnsupportedError(f"{error}; this driver cannot checkpoint process {self._pid}")
                raise _failed(unsupported, str(error.function), status) from None
            error.args = (f"{error}{self._cause(step, status.name)}",)
            raise

    def _cause(self, step: str, status: str) -> str:
        try:
            state = self.state if step in _STEPS else None
        except _checked.CUDAError:
            state = None
        if state is None:
            return f"; is there a process {self._pid}, of this user, that has started CUDA?"
        if state != _STEPS[step]:
            cure = f", so the next step is {_NEXT[state]}" if state in _NEXT else ""
            return f"; {step.lower()}() needs a {_STEPS[step]} process, but {self._pid} is {state}{cure}"
        if status == "CUDA_ERROR_NOT_READY":
            return f"; process {self._pid} was still busy after the timeout, and is running as before"
        return ""

    def __repr__(self) -> str:
        return f"Process({self._pid})"


def _restore_arguments(mapping: _Mapping[_Any, _Any] | None) -> _Any:
    if not isinstance(mapping, _Mapping | None):
        raise TypeError(f"gpu_mapping must map old UUIDs to new ones, and not be a {type(mapping).__name__}")
    if not mapping:
        return None
    uuids = [(_uuid(old), _uuid(new)) for old, new in mapping.items()]
    arguments = _driver.CUcheckpointRestoreArgs()
    if not hasattr(arguments, "gpuPairs"):
        raise _UnsupportedError(
            "gpu_mapping needs CUDA 13, but this process uses CUDA 12; set CUPOLA_CUDA=13"
        )
    pairs = [_driver.CUcheckpointGpuPair() for _ in uuids]
    for pair, (old, new) in zip(pairs, uuids, strict=True):
        pair.oldUuid.bytes, pair.newUuid.bytes = old, new
    arguments.gpuPairs, arguments.gpuPairsCount = pairs, len(pairs)
    return arguments


def _uuid(given: _Any) -> bytes:
    """From the text that Device.uuid or nvidia-smi gives, or from a CUuuid or a uuid.UUID."""
    if isinstance(given, str):
        try:
            found = bytes.fromhex(given.removeprefix("GPU-").replace("-", ""))
        except ValueError:
            found = b""
        if len(found) != 16:
            raise ValueError(f"a GPU's UUID has 32 hexadecimal digits, as Device.uuid does, unlike {given!r}")
        return found
    found = getattr(given, "bytes", b"")
    if not isinstance(found, bytes) or len(found) != 16:
        raise TypeError(f"a GPU's UUID must be a string or a CUuuid, not {type(given).__name__}")
    return found
