"""Texture and surface objects."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

from .._base.driver import driver, entered
from .._base.options import as_options
from .._base.ownership import using
from .._launch.scalars import Mismatch, wrong_type
from .._launch.signature import Parameter
from .._memory.capture import beside_captures
from .._streams.context import Context, device_of
from .._streams.stream import Stream
from . import _sampling
from ._owned import Handle
from ._resources import ResourceDescriptor
from ._sampling import TextureObjectOptions

_INTEGERS = (("number", "uint64"), ("number", "int64"))


class _Object(Handle):
    __slots__ = ("_resource",)
    _c_type: str
    _resource: ResourceDescriptor

    @classmethod
    def _open(cls, context: Context, resource: ResourceDescriptor, create: Any, *more: Any) -> Self:
        self = cls.__new__(cls)
        self._resource = resource
        with using(resource.source), entered(context._address), beside_captures():
            handle = create(resource._describe(context.device_id), *more)
            return self._own(int(handle), context._address, context.device_id, resource.source)

    @property
    def resource(self) -> ResourceDescriptor | None:
        """The memory behind this; None once closed."""
        return None if self.is_closed else self._resource

    def _release(self) -> None:
        del self._resource
        super()._release()

    def _as_argument(self, parameter: Parameter, stream: Stream) -> int:
        form, name = parameter._form, type(self).__name__
        if parameter.size != 8 or not (form.kind in ("word", "sized") or form[:2] in _INTEGERS):
            raise wrong_type(self, f"it needs a parameter of type {self._c_type}")
        if self.is_closed:
            raise Mismatch(RuntimeError, f"the {name} has been closed")
        if (here := stream._device if stream._context else device_of(0)) != self._device:
            raise Mismatch(
                ValueError, f"the {name} is on device {self._device}, and the kernel on device {here}"
            )
        return self._address

    def __repr__(self) -> str:
        return f"{type(self).__name__}(handle={self.handle:#x})"


def _check_resource(resource: Any) -> None:
    if not isinstance(resource, ResourceDescriptor):
        raise TypeError(
            f"resource must be a ResourceDescriptor, not {type(resource).__name__}; "
            "make one with ResourceDescriptor.from_opaque_array() or the like"
        )


class TextureObject(_Object):
    """What a kernel samples memory through. Pass it, or its `handle`, as a `cudaTextureObject_t`."""

    __slots__ = ("_options",)
    _made_by = "Device.create_texture_object"
    _destroyed_by = "cuTexObjectDestroy"
    _c_type = "cudaTextureObject_t"
    _options: TextureObjectOptions

    @classmethod
    def _create(
        cls,
        context: Context,
        resource: ResourceDescriptor,
        given: TextureObjectOptions | dict[str, Any] | None,
    ) -> Self:
        _check_resource(resource)
        options = as_options(TextureObjectOptions, given)
        # replace() checks again, in case a field was assigned.
        sampling = _sampling.describe(replace(options), resource)
        self = cls._open(context, resource, driver.cuTexObjectCreate, sampling, None)
        self._options = options
        return self

    @property
    def options(self) -> TextureObjectOptions:
        """What this was made with. Changing them does not change the texture."""
        return self._options


class SurfaceObject(_Object):
    """What a kernel reads and writes an array through. Pass it, or its `handle`, as `cudaSurfaceObject_t`."""

    __slots__ = ()
    _made_by = "Device.create_surface_object"
    _destroyed_by = "cuSurfObjectDestroy"
    _c_type = "cudaSurfaceObject_t"

    @classmethod
    def _create(cls, context: Context, resource: ResourceDescriptor) -> Self:
        _check_resource(resource)
        if resource.kind != "array":
            cure = "; use one of its levels" if resource.kind == "mipmapped_array" else ""
            raise ValueError(f"a surface needs an OpaqueArray, not a {type(resource.source).__name__}{cure}")
        if not resource._source.is_surface_load_store:
            raise ValueError("a surface needs an array that was made with is_surface_load_store=True")
        return cls._open(context, resource, driver.cuSurfObjectCreate)
