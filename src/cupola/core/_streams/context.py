"""Contexts."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, Self

from ... import _engine
from .._base import backrefs
from .._base.driver import current_context, driver, entered, primary_context
from .._base.ownership import Made, Owned

if TYPE_CHECKING:
    from .partition import DeviceResources
    from .stream import Stream, StreamOptions

_greens: weakref.WeakValueDictionary[int, Green] = weakref.WeakValueDictionary()


class Green(Owned):
    """A green context. It lives while a Context refers to it, or anything that was made in it does."""

    __slots__ = ("__weakref__", "context")
    _made_by = "Device.create_context"
    context: int  # the CUcontext that stands for it

    @classmethod
    def adopt(cls, handle: Any, device: int) -> Self:
        self = cls.__new__(cls)._own(int(handle), 0, device, None)
        self.context = int(driver.cuCtxFromGreenCtx(handle))
        _greens[self.context] = self
        _engine.set_hooks(keep_context=_greens.get)
        return self

    def _release(self) -> None:
        driver.cuGreenCtxDestroy(self._address)


class Context(Made):
    """A reference to a driver context. Closing it drops the reference, and no more."""

    __slots__ = ("__weakref__", "_address", "_closed", "_device", "_green")
    _made_by = "Device.context or Device.create_context"
    _address: int
    _closed: bool
    _device: int
    _green: Green | None

    @classmethod
    def _adopt(cls, address: int, device: int) -> Self:
        self = object.__new__(cls)
        self._address, self._device, self._closed = address, device, False
        self._green = _greens.get(address)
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

    @property
    def is_green(self) -> bool:
        """Whether Device.create_context made it, from a share of the device."""
        return self._green is not None

    @property
    def resources(self) -> DeviceResources:
        """The context's share of the device."""
        self._check_open()
        cls: type[DeviceResources] = backrefs.module("_streams.partition").DeviceResources
        return cls._of(self._device, self._green)

    def create_stream(self, options: StreamOptions | None = None) -> Stream:
        """A stream whose kernels run on this green context's share."""
        self._check_open()
        if self._green is None:
            raise RuntimeError("this is not a green context; use Device.create_stream()")
        stream: Stream = backrefs.module("_streams.stream").create(self, options)
        return stream

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("Context has been closed")

    def close(self) -> None:
        """Drop this reference. Closing twice is harmless."""
        if self._green is not None and self._address == current_context():
            raise RuntimeError("a green context cannot be closed while it is current; set another first")
        self._closed, self._green = True, None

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


def context_for(device: int) -> int:
    """The current context, unless there is none or it is on another device. Any device will do for -1."""
    here = current_context()
    return here if here and (device < 0 or device == device_of(0)) else primary_context(max(device, 0))


def current() -> Context | None:
    address = current_context()
    return Context._adopt(address, device_of(address)) if address else None
