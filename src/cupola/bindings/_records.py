"""The structs of the snake-case libraries. Each has a NumPy dtype, and some classes hold several in a row."""

from __future__ import annotations

import ctypes
import operator
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from .. import _engine
from ._lazy import late
from ._types import ADDRESS, integer

if TYPE_CHECKING:
    from ._types import Types

Spec = tuple[Any, ...]

# NumPy takes longer to import than all of Cupola, and most calls never need it.
_dtype_of = late("_dtypes", "dtype_of")
_array_at = late("_dtypes", "array_at")
_check_array = late("_dtypes", "check_array")


class Record(_engine.Struct):
    """A C struct, zeroed but for any version field. `ptr` is its address."""

    __slots__ = ()
    _type: _engine.Type
    _layout: tuple[tuple[str, int, Spec], ...]
    _types: Types

    def __new__(cls) -> Self:
        return cls._zeros(1)

    @classmethod
    def from_ptr(cls, ptr: int, readonly: bool = False, owner: object = None) -> Self:
        """A view of the struct at an address. `owner` is kept alive."""
        return cls._view(_checked_address(ptr), 1, readonly, owner)

    @classmethod
    def from_buffer(cls, buffer: Any) -> Self:
        """A view of an object's memory, which must be just the size of the struct (or of several)."""
        view = memoryview(buffer)
        count, rest = divmod(view.nbytes, cls._type.size)
        if rest or (count != 1 and not issubclass(cls, Records)):
            raise ValueError(
                f"the buffer has {view.nbytes} bytes, and a {cls.__name__} takes {cls._type.size}"
            )
        slot = ctypes.c_uint64()
        ADDRESS.write(ctypes.addressof(slot), view)
        return cls._view(slot.value, count, view.readonly, view)

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """A view of a NumPy array that has this struct's dtype."""
        return cls.from_buffer(_check_array(data, cls._dtype()))

    @classmethod
    @cache
    def _dtype(cls) -> Any:
        return _dtype_of(cls._layout, cls._type.size, cls._types)

    @property
    def ptr(self) -> int:
        return self.getPtr()

    @property
    def _data(self) -> Any:
        return _array_at(self, self._dtype(), 0, None)

    def __int__(self) -> int:
        return self.getPtr()

    def __eq__(self, other: object) -> bool:
        return memoryview(self) == memoryview(other) if isinstance(other, type(self)) else NotImplemented

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(value, Record) and isinstance(value, type(self)):
            value = value._data if len(value._data) != 1 else value._data[0]
        self._data[key] = value

    def __reduce__(self) -> tuple[Any, ...]:
        if self._has_pointers():
            raise TypeError(f"this {type(self).__name__} points into the process, so it cannot be pickled")
        return type(self).from_buffer, (bytearray(self),)

    def __repr__(self) -> str:
        count = memoryview(self).nbytes // self._type.size
        if count != 1:
            return f"<{count} of {type(self).__name__}>"
        shown = (
            name for name, _, spec in self._layout if spec[0] in ("int", "float", "bool", "chars", "named")
        )
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    # The engine calls these for a field of several structs at once.

    def _column(self, name: str) -> Any:
        return self._data[name]

    def _set_column(self, name: str, value: Any) -> None:
        count = memoryview(self).nbytes // self._type.size
        values = (
            list(value)
            if hasattr(value, "__len__") and not isinstance(value, str | bytes)
            else [value] * count
        )
        if len(values) != count:
            raise ValueError(f"{type(self).__name__}.{name}: {len(values)} values go with {count} structs")
        for index, item in enumerate(values):
            setattr(self._part(index, 1), name, item)

    def _part(self, first: int, count: int) -> Self:
        return self._view(self.getPtr() + first * self._type.size, count, memoryview(self).readonly, self)


class Records(Record):
    """`size` C structs in a row. With other than one, a field reads as a NumPy array."""

    __slots__ = ()

    def __new__(cls, size: int = 1) -> Self:
        return cls._zeros(size)

    @classmethod
    def from_ptr(cls, ptr: int, size: int = 1, readonly: bool = False, owner: object = None) -> Self:  # type: ignore[override]
        """A view of `size` structs at an address. `owner` is kept alive."""
        return cls._view(_checked_address(ptr), size, readonly, owner)

    def __len__(self) -> int:
        return memoryview(self).nbytes // self._type.size

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._data[key]
        if not isinstance(key, slice):
            return self._part(range(len(self))[operator.index(key)], 1)
        chosen = range(len(self))[key]
        return (
            self._part(chosen.start, len(chosen))
            if chosen.step == 1
            else self.from_data(self._data[key].copy())
        )


def _checked_address(ptr: int) -> int:
    if not 0 <= operator.index(ptr) < 2**64:
        raise OverflowError(f"{ptr} is not an address")
    return operator.index(ptr)


def make_class(name: str, module: str, is_array_like: bool) -> Any:
    return type(name, (Records if is_array_like else Record,), {"__slots__": (), "__module__": module})


def add_fields(owner: _engine.Type, layout: tuple[tuple[str, int, Spec], ...], types: Types) -> None:
    owner.cls._layout, owner.cls._types = layout, types
    for name, offset, spec in layout:
        if spec[0] in ("array", "counted", "list"):
            setattr(owner.cls, name, _Sequence(owner, name, offset, spec, types))
        else:
            setattr(owner.cls, name, _engine.Field(owner, name, offset, types.of(spec)))


class _Sequence:
    """A field of several values: `T[n]`, maybe with a count of those in use, or `T *` with a count.

    It reads as a view, a NumPy array or a Records. Assigning to it also sets the count.
    """

    def __init__(self, owner: _engine.Type, name: str, offset: int, spec: Spec, types: Types) -> None:
        self._name, self._offset, self._types = name, offset, types
        self._count = None
        if spec[0] != "array" and spec[3]:
            self._count = _engine.Field(owner, name, offset + spec[2], integer(spec[3], False))
        self._is_pointer = spec[0] == "list"
        self._spec = spec[1] if spec[0] == "counted" else spec
        self._owner = owner

    @property
    def _field(self) -> Any:
        """Not made beforehand, since the element may be the very struct that is being defined."""
        return _engine.Field(self._owner, self._name, self._offset, self._types.of(self._spec))

    def __get__(self, record: Any, cls: type | None = None) -> Any:
        if record is None:
            return self
        if memoryview(record).nbytes != self._owner.size:
            return record._column(self._name)
        if self._spec[0] == "chars":
            return self._field.__get__(record)
        element, count = self._spec[1], self._count.__get__(record) if self._count else None
        if self._is_pointer:
            address, room = ADDRESS.read(record.ptr + self._offset), record._kept_length(self._offset)
            count = 0 if not address else 1 if count is None else count
        else:
            address, room = record.ptr + self._offset, self._spec[2]
        count = room if count is None else count if room is None else min(count, room)
        if element[0] == "named":
            return self._types.of(element).cls._view(address, count, False, record)
        dtype = _dtype_of(element, None, self._types)
        return _array_at(record._view(address, 0, False, record), dtype, count, address)

    def __set__(self, record: Any, value: Any) -> None:
        if self._spec[0] == "chars":
            self._field.__set__(record, value)
            return
        if isinstance(value, Record):
            value = [value._part(index, 1) for index in range(memoryview(value).nbytes // value._type.size)]
        items = [] if value is None else list(value)
        used = len(items)
        if not self._is_pointer and self._count and used < self._spec[2]:
            element = self._spec[1]
            items += [self._types.of(element).cls._zeros(1) if element[0] == "named" else 0] * (
                self._spec[2] - used
            )
        self._field.__set__(record, items)
        if self._count:
            self._count.__set__(record, used)
