"""OpenGL buffers and images, shared with CUDA."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from ...bindings.checked import CUDAError
from .._base.checks import InvalidValueError, whole
from .._base.driver import current_context, driver, entered
from .._base.ownership import using
from .._memory.buffer import Buffer
from .._streams.context import device_of
from .._streams.stream import Stream, as_stream
from ._arrays import OpaqueArray
from ._owned import Handle

Mapped = TypeVar("Mapped", "_MappedBuffer", "_MappedArray")

_FLAGS = {
    "none": "NONE",
    "read_only": "READ_ONLY",
    "write_discard": "WRITE_DISCARD",
    "surface_load_store": "SURFACE_LDST",
    "texture_gather": "TEXTURE_GATHER",
}
_FOR_IMAGES = {"surface_load_store", "texture_gather"}


class _MappedBuffer(Buffer):
    """Closing unmaps at once, whatever still holds the buffer, because OpenGL is about to use the memory."""

    __slots__ = ("_resource",)
    _resource: GraphicsResource

    def close(self, stream: Any = None) -> None:
        if not self.is_closed:
            self._resource._unmap(self._stream() if stream is None else stream)
        super().close()


class _MappedArray(OpaqueArray):
    __slots__ = ("_resource",)
    _resource: GraphicsResource

    def close(self, stream: Any = None) -> None:
        if not self.is_closed:
            self._resource._unmap(stream)
        super().close()


class GraphicsResource(Handle):
    """An OpenGL buffer or image that CUDA can use while it is mapped, and OpenGL while it is not.

    Make, map and close it on a thread whose OpenGL context is current.
    """

    __slots__ = ("_entry_stream", "_is_image", "_mapped", "_mapped_on")
    _made_by = "GraphicsResource.from_gl_buffer or from_gl_image"
    _destroyed_by = "cuGraphicsUnregisterResource"
    _entry_stream: Stream | None
    _is_image: bool
    _mapped: Callable[[], _MappedBuffer | _MappedArray | None]  # weak, since that keeps this alive
    _mapped_on: Stream | None  # held

    @classmethod
    def from_gl_buffer(
        cls, gl_buffer: int, *, flags: str | Sequence[str] | None = None, stream: Any = None
    ) -> Self:
        """Register a buffer, perhaps as "read_only" or "write_discard".

        With `stream`, a `with` statement maps it there and gives the Buffer.
        """
        stream = None if stream is None else as_stream(stream)
        self = cls._register("Buffer", flags, whole("gl_buffer", gl_buffer, 0, 2**32 - 1))
        self._entry_stream = stream
        return self

    @classmethod
    def from_gl_image(cls, image: int, target: int, *, flags: str | Sequence[str] | None = None) -> Self:
        """Register a texture or renderbuffer, whose `target` is GL_TEXTURE_2D or the like.

        Besides a buffer's flags there are "surface_load_store" and "texture_gather".
        """
        names = whole("image", image, 0, 2**32 - 1), whole("target", target, 0, 2**32 - 1)
        return cls._register("Image", flags, *names)

    @classmethod
    def _register(cls, kind: str, flags: str | Sequence[str] | None, *names: int) -> Self:
        self = cls.__new__(cls)
        self._is_image, self._entry_stream, self._mapped_on, self._mapped = kind == "Image", None, None, _gone
        bits = _flag_bits(flags, self._is_image)
        try:
            handle = getattr(driver, f"cuGraphicsGLRegister{kind}")(*names, bits)
        except CUDAError as error:
            error.add_note(
                f"This thread needs a current device, and a current OpenGL context on the same GPU in which "
                f"{kind.lower()} {names[0]} has storage."
            )
            raise
        return self._own(int(handle), current_context(), device_of(0), None)

    @property
    def resource_handle(self) -> int:
        """The same as `handle`."""
        return self.handle

    @property
    def is_mapped(self) -> bool:
        """Whether it is CUDA's turn."""
        return self._mapped_on is not None

    def map(self, *, stream: Any) -> Buffer:
        """A buffer's memory, for `stream` to use after OpenGL's work. Closing the Buffer unmaps it."""
        if self._is_image:
            raise InvalidValueError("an image has no address to map; use map_array()")

        def wrap(stream: Stream) -> _MappedBuffer:
            address, size = driver.cuGraphicsResourceGetMappedPointer(self._address)
            return _MappedBuffer._adopt(int(address), size, None, None, stream)

        return self._map(as_stream(stream), wrap)

    def map_array(self, *, stream: Any, level: int = 0, layer: int = 0) -> OpaqueArray:
        """The same for an image: one mipmap level of one layer, or of one face of a cube."""
        if not self._is_image:
            raise InvalidValueError("a buffer is no array; use map()")
        place = whole("layer", layer, 0, 2**32 - 1), whole("level", level, 0, 2**32 - 1)

        def wrap(stream: Stream) -> _MappedArray:
            handle = driver.cuGraphicsSubResourceGetMappedArray(self._address, *place)
            return _MappedArray._borrow(handle, self._context, self._device, None)

        return self._map(as_stream(stream), wrap)

    def _map(self, stream: Stream, wrap: Callable[[Stream], Mapped]) -> Mapped:
        with using(self, stream):
            if self.is_mapped:
                raise RuntimeError("GraphicsResource is already mapped")
            driver.cuGraphicsMapResources(1, [self._address], stream._address)
            stream._hold()
            self._mapped_on = stream
            try:
                mapped = wrap(stream)
            except BaseException:
                self._unmap(None)
                raise
            mapped._resource, self._mapped = self, weakref.ref(mapped)
            return mapped

    def unmap(self, *, stream: Any = None) -> None:
        """Close what was mapped. OpenGL waits for the work on `stream`, by default the one that mapped."""
        with using(self):
            if not self.is_mapped:
                raise RuntimeError("GraphicsResource is not mapped")
            self._close_mapped(stream)

    def close(self, stream: Any = None) -> None:
        """Unmap, as unmap() does, and unregister. Closing twice is harmless."""
        self._close_mapped(stream)
        super().close()

    def _close_mapped(self, stream: Any) -> None:
        if (mapped := self._mapped()) is not None:
            mapped.close(stream)
        self._unmap(stream)

    def _unmap(self, given: Any) -> None:
        if (held := self._mapped_on) is None:
            return
        stream = held if given is None else as_stream(given)
        if stream is not held and stream.is_closed:
            raise RuntimeError("Stream has been closed")
        with entered(self._context):
            driver.cuGraphicsUnmapResources(1, [self._address], stream._address)
        self._mapped_on, self._mapped = None, _gone
        held._drop()

    def _release(self) -> None:
        self._unmap(None)
        super()._release()

    def __enter__(self) -> Any:
        return super().__enter__() if self._entry_stream is None else self.map(stream=self._entry_stream)

    def __repr__(self) -> str:
        state = " closed" if self.is_closed else " mapped" if self.is_mapped else ""
        return f"<GraphicsResource handle={self.handle:#x}{state}>"


def _gone() -> None:
    """Stands for a dead weak reference."""


def _flag_bits(flags: str | Sequence[str] | None, is_image: bool) -> int:
    if not isinstance(flags, str | tuple | list | set | None):
        raise TypeError(f"flags must be a string or a tuple of them, not {type(flags).__name__}")
    names = {flags} if isinstance(flags, str) else set(flags or ())
    if unknown := names - _FLAGS.keys():
        raise ValueError(f"there is no flag {unknown.pop()!r}; choose from {', '.join(map(repr, _FLAGS))}")
    if {"read_only", "write_discard"} <= names:
        raise InvalidValueError("the flags 'read_only' and 'write_discard' exclude each other")
    if not is_image and (misplaced := names & _FOR_IMAGES):
        raise InvalidValueError(f"the flag {misplaced.pop()!r} is for images, not buffers")
    return sum(driver.CUgraphicsRegisterFlags[f"CU_GRAPHICS_REGISTER_FLAGS_{_FLAGS[name]}"] for name in names)
