"""StridedMemoryView. native/view.c reads plain PyTorch and CuPy arrays by itself; the rest come here."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn, Self

from ... import _engine
from .._base import backrefs
from .._base.driver import current_context, entered
from .._interop import arrays, dlpack
from .._memory.buffer import Buffer
from .._streams.stream import LEGACY, borrow, order_after
from . import copies, dtypes, ordering
from .layout import _StridedLayout
from .memory import Memory, bounds_of, device_at
from .ordering import UNORDERED

_HOST = dlpack.CPU, 0


class StridedMemoryView(_engine.View):
    """The address, shape, strides and dtype of any library's array. It keeps the array alive.

    Passing one to `launch` says that the kernel handles the strides.
    """

    __slots__ = ()

    def __new__(cls, obj: object = None, stream_ptr: Any = None) -> Self:
        warnings.warn("use StridedMemoryView.from_any_interface() instead", DeprecationWarning, stacklevel=2)
        return cls.from_any_interface(obj, stream_ptr)

    def __init_subclass__(cls) -> None:
        _bind_constructors(cls)

    @classmethod
    def _from_any(cls, obj: Any, stream_ptr: Any) -> Self:
        if arrays.has_dlpack(obj):
            try:
                return cls._from_dlpack(obj, stream_ptr)
            except BufferError:
                if not hasattr(obj, "__array_interface__"):  # NumPy exports neither structs nor bfloat16
                    raise
                return cls.from_array_interface(obj)
        if hasattr(obj, "__cuda_array_interface__"):
            return cls.from_cuda_array_interface(obj, stream_ptr)
        raise BufferError(f"expected DLPack or the CUDA Array Interface, which {type(obj).__name__} lacks")

    @classmethod
    def _from_dlpack(cls, obj: Any, stream_ptr: Any) -> Self:
        if hasattr(obj, "is_conj") and (obj.is_conj() or obj.is_neg()):
            raise BufferError("the tensor's memory is not its value; call .resolve_conj().resolve_neg()")
        consumer, stream = ordering.consumer_of(stream_ptr, obj.__dlpack_device__()[0] != dlpack.CPU)
        if isinstance(obj, StridedMemoryView) and obj.is_device_accessible and consumer != UNORDERED:
            obj._order_consumer(consumer)
        array = arrays.from_dlpack(obj, consumer)
        if getattr(obj, "readonly", None) is True:  # a view, whose exchange table does not say so
            array = array._replace(readonly=True)
        assert array.device is not None
        return cls._of(obj, array, array.device, array.element, consumer, stream)

    @classmethod
    def from_cuda_array_interface(cls, obj: Any, stream_ptr: Any = None) -> Self:
        """View anything with version 3 of `__cuda_array_interface__`, ordered as by from_dlpack()."""
        if hasattr(obj, "is_conj"):  # PyTorch's interface leaves out the stream
            return cls.from_dlpack(obj, stream_ptr)
        interface = obj.__cuda_array_interface__
        if interface["version"] < 3:
            raise BufferError(f"version {interface['version']} of the CUDA Array Interface names no stream")
        array = arrays.from_interface(interface, obj)
        consumer, stream = ordering.consumer_of(stream_ptr, True)
        return cls._of(
            obj, array, device_at(array.address), dtypes.of_interface(interface, obj), consumer, stream
        )

    @classmethod
    def from_array_interface(cls, obj: Any) -> Self:
        """View host memory that has NumPy's `__array_interface__`."""
        interface = obj.__array_interface__
        if isinstance(data := interface.get("data"), tuple | list):
            # A NumPy scalar's interface is a copy, which only the dict keeps alive.
            array = arrays.from_interface(interface, obj)._replace(keeper=interface, stream=None)
            return cls._of(obj, array, _HOST, dtypes.of_interface(interface, obj), UNORDERED, None)
        block = memoryview(obj if data is None else data)  # as a Pillow image has
        start = arrays.address_of(block)
        array = arrays.from_interface(interface | {"data": (start, block.readonly)}, obj)
        layout = _StridedLayout(array.shape, array.strides, array.itemsize, divide_strides=True)
        memory = Memory(layout, dtypes.of_interface(interface, obj), (start, start + block.nbytes), block)
        return cls._within(start + interface.get("offset", 0), _HOST, block.readonly, obj, memory)

    @classmethod
    def from_buffer(
        cls,
        buffer: Buffer,
        shape: Sequence[int],
        strides: Sequence[int] | None = None,
        *,
        itemsize: int | None = None,
        dtype: Any = None,
        is_readonly: bool = False,
    ) -> Self:
        """View a Buffer, whose memory then outlives its close(). `strides` count elements."""
        if not isinstance(buffer, Buffer):
            raise TypeError(f"expected a Buffer, not {type(buffer).__name__}")
        if dtype is None and itemsize is None:
            raise ValueError("from_buffer() needs a dtype or an itemsize")
        dtype = None if dtype is None else dtypes.as_dtype(dtype)
        layout = _StridedLayout(shape, strides, dtype.itemsize if itemsize is None else itemsize)
        start, hold = int(buffer.handle), Buffer.from_handle(buffer.handle, buffer.size, owner=buffer)
        memory = Memory(layout, dtype, (start, start + buffer.size), hold)
        return cls._within(start, buffer.__dlpack_device__(), is_readonly, buffer, memory)

    @classmethod
    def _of(
        cls, obj: Any, array: arrays.Array, device: tuple[int, int], element: Any, consumer: int, stream: Any
    ) -> Self:
        layout = _StridedLayout(array.shape, array.strides, array.itemsize, divide_strides=True)
        memory = Memory(layout, element, bounds_of(array.address, layout), array.keeper, stream)
        view = cls._within(array.address, device, array.readonly, obj, memory)
        if array.stream is not None and consumer != UNORDERED:
            view._order(consumer, array.stream)
        return view

    @classmethod
    def _within(cls, start: int, device: tuple[int, int], readonly: bool, obj: Any, memory: Memory) -> Self:
        layout, name = memory.layout, memory.element
        if not isinstance(name, str | None):
            if name.itemsize != layout.itemsize:
                raise ValueError(f"{name} has {name.itemsize} bytes, but an element has {layout.itemsize}")
            if name.hasobject:
                raise TypeError("a view cannot hold Python objects")
            name = dtypes.name_of(name)
        low, high = (address - memory.bounds[0] for address in bounds_of(start, layout))
        size = memory.bounds[1] - memory.bounds[0]
        if layout.volume and not 0 <= low <= high <= size:
            raise ValueError(f"the view would cover bytes {low} to {high} of memory that has {size}")
        address, element = start + layout.slice_offset_in_bytes, dlpack.element_named(name or "")
        return cls._make(address, device, element, layout.shape, layout.strides, readonly, obj, memory)

    def _order(self, consumer: int, producer: int) -> None:
        context = ordering.context_of(self)
        with entered(current_context() or context):
            order_after(borrow(consumer, None), producer, context)

    @property
    def _memory(self) -> Memory:
        if isinstance(self._keeper, Memory):
            return self._keeper
        _, bits, lanes = self._element
        layout = _StridedLayout(self.shape, self.strides, max(bits * lanes // 8, 1))
        return Memory(layout, dlpack.element_name(*self._element), bounds_of(self.ptr, layout), self._keeper)

    @property
    def _layout(self) -> _StridedLayout:
        return self._memory.layout

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        """NumPy's dtype, or that of ml_dtypes for bfloat16 and 8-bit floats. None if only a size is known."""
        keeper = self._keeper
        element = keeper.element if isinstance(keeper, Memory) else dlpack.element_name(*self._element)
        return dtypes.named(element) if isinstance(element, str) else element

    def _as_array(self) -> arrays.Array:
        """For a launch: with no strides to check, and no stream to wait for."""
        layout, element = self._memory[:2]
        name = element if isinstance(element, str | None) else dtypes.name_of(element)
        return arrays.Array(self.ptr, name or "", layout.itemsize, self.shape, None, self.readonly, None)

    def view(self, layout: _StridedLayout | None = None, dtype: Any = None) -> Self:
        """The same memory with another layout, or as another dtype of the layout's itemsize."""
        if layout is None and dtype is None:
            return self
        if not isinstance(layout, _StridedLayout | None):
            raise TypeError(f"expected a layout, not {type(layout).__name__}; is it the dtype?")
        old = self._memory
        element = self.dtype if dtype is None else dtypes.as_dtype(dtype)
        memory = old._replace(layout=layout or old.layout, element=element)
        start = self.ptr - old.layout.slice_offset_in_bytes
        return self._within(start, self.__dlpack_device__(), self.readonly, self.exporting_obj, memory)

    def as_tensor_map(
        self,
        box_dim: tuple[int, ...] | None = None,
        *,
        options: Any = None,
        element_strides: tuple[int, ...] | None = None,
        data_type: Any = None,
        interleave: Any = None,
        swizzle: Any = None,
        l2_promotion: Any = None,
        oob_fill: Any = None,
    ) -> Any:
        """A TensorMapDescriptor for copying tiles of `box_dim`. Give `options` or the other arguments."""
        return backrefs.module("_tensor_map").TensorMapDescriptor._from_tiled(
            self,
            box_dim,
            options=options,
            element_strides=element_strides,
            data_type=data_type,
            interleave=interleave,
            swizzle=swizzle,
            l2_promotion=l2_promotion,
            oob_fill=oob_fill,
        )

    def copy_from(
        self, other: StridedMemoryView, stream: Any, allocator: object = None, blocking: bool | None = None
    ) -> None:
        """Copy a view of the same shape and dtype, whose layout is whole rows like this one's.

        It waits if `blocking`, and by default if either is in host memory. No `allocator` is ever needed.
        """
        if not isinstance(other, StridedMemoryView):
            raise TypeError(f"expected a StridedMemoryView, not {type(other).__name__}")
        copies.copy(self, other, stream, blocking)

    def copy_to(
        self,
        other: StridedMemoryView,
        stream: Any = None,
        allocator: object = None,
        blocking: bool | None = None,
    ) -> None:
        """The same as `other.copy_from(self, ...)`."""
        if not isinstance(other, StridedMemoryView):
            raise TypeError(f"expected a StridedMemoryView, not {type(other).__name__}")
        copies.copy(other, self, stream, blocking)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Orders the consumer after the array's producer, and after a Stream that the view was made for."""
        device, exported = self.__dlpack_device__(), self
        wanted = device if dl_device is None else tuple(dl_device)
        if copy or (wanted != device and (wanted != _HOST or device[0] == dlpack.CUDA)):
            raise BufferError("a view is exported in place; use copy_to() to move it")
        if device[0] != dlpack.CPU and stream != UNORDERED:
            self._order_consumer(stream)
        if wanted != device:
            exported = self._make(
                self.ptr, _HOST, self._element, self.shape, self.strides, self.readonly, self, None
            )
        return exported._export(max_version is not None and max_version[0] >= 1)

    def _order_consumer(self, consumer: int | None) -> None:
        """None is the legacy default stream; and for pinned or managed memory, the host."""
        source, own, kind = self.exporting_obj, self._memory.stream, self.__dlpack_device__()[0]
        if isinstance(source, Buffer):
            source._order_export(consumer, kind)
        elif isinstance(source, StridedMemoryView):
            source._order_consumer(consumer)
        elif source is not None:
            self._from_any(source, consumer or LEGACY)
        if own is None or not ordering.has_queue(own):
            return
        if consumer is None and kind != dlpack.CUDA:
            own.sync()
        else:
            self._order(consumer or LEGACY, own._address)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self.is_device_accessible or self.dtype is None:
            raise AttributeError("only a view of device memory with a dtype has the CUDA Array Interface")
        self._order_consumer(LEGACY)
        return {
            "version": 3,
            "data": (self.ptr if self.size else 0, self.readonly),
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "shape": self.shape,
            "strides": self._layout.strides_in_bytes,
            "stream": LEGACY,
        }

    def __reduce__(self) -> NoReturn:
        raise TypeError("a StridedMemoryView belongs to its process, so it cannot be copied or pickled")

    def __repr__(self) -> str:
        return (
            f"<StridedMemoryView ptr={self.ptr:#x} shape={self.shape} strides={self.strides} "
            f"dtype={self._memory.element} device_id={self.device_id} readonly={self.readonly}>"
        )


def _bind_constructors(cls: type) -> None:
    """Binding a class method anew on each call would cost a fifth of the time that a view takes."""
    for name in ("from_any_interface", "from_dlpack"):
        if getattr(getattr(cls, name), "__func__", None) is None:  # not overridden in Python
            setattr(cls, name, vars(_engine.View)[name].__get__(None, cls))


_bind_constructors(StridedMemoryView)
StridedMemoryView.__dlpack_c_exchange_api__ = StridedMemoryView._exchange_capsule()  # type: ignore[attr-defined]
