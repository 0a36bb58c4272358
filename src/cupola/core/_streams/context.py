"""Contexts."""

from typing import Any, Self

from .._base.driver import current_context, driver, entered
from .._base.ownership import Made


class Context(Made):
    """A reference to a driver context. Closing it drops the reference; the context itself lives on."""

    __slots__ = ("__weakref__", "_address", "_closed", "_device")
    _made_by = "Device.context"
    _address: int
    _closed: bool
    _device: int

    @classmethod
    def _adopt(cls, address: int, device: int) -> Self:
        self = object.__new__(cls)
        self._address, self._device, self._closed = address, device, False
        return self

    @property
    def handle(self) -> Any:
        """The CUcontext, or None once closed."""
        return None if self._closed else driver.CUcontext(self._address)

    @property
    def device_id(self) -> int:
        """The ordinal of the context's device."""
        return self._device

    @property
    def is_closed(self) -> bool:
        """Whether close() has been called."""
        return self._closed

    def close(self) -> None:
        """Drop this reference. Closing twice is harmless."""
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __eq__(self, other: object) -> bool:
        return self._address == other._address if isinstance(other, Context) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._address)

    def __repr__(self) -> str:
        return f"<Context handle={self._address:#x} device={self._device}>"


def device_of(context: int) -> int:
    with entered(context):
        return int(driver.cuCtxGetDevice())


def current() -> Context | None:
    address = current_context()
    return Context._adopt(address, device_of(address)) if address else None
