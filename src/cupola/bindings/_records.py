"""The structs of the snake-case libraries. Each has a NumPy dtype, and some classes hold several in a row.

Making a function that returns a struct runs this file, so it imports next to nothing.
"""

from __future__ import annotations

from .. import _engine
from ._lazy import late
from ._types import ADDRESS, integer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from ._types import Types

    Spec = tuple[Any, ...]

# NumPy takes longer to import than all of Cupola, and most calls never need it.
_dtype_of = late("_dtypes", "dtype_of")
_array_at = late("_dtypes", "array_at")
_check_array = late("_dtypes", "check_array")
_fitting = late("_dtypes", "fitting")


class Record(_engine.Struct):
    """A C struct, zeroed but for any version field. `ptr` is its address."""

    __slots__ = ()
    _type: _engine.Type
    _layout: tuple[tuple[str, int, Spec], ...]
    _types: Types
    _made_dtype: Any = None

    if TYPE_CHECKING:

        def __copy__(self) -> Self: ...

    def __new__(cls) -> Self:
        return cls._zeros(1)

    @classmethod
    def from_ptr(cls, ptr: int, readonly: bool = False, owner: object = None) -> Self:
        """The struct at an address: a view that keeps `owner` alive, or with no owner a copy."""
        view = cls._view(_checked_address(ptr), 1, readonly, owner)
        if owner is not None:
            return view
        copied = view.__copy__()
        return cls._view(copied.ptr, 1, True, copied) if readonly else copied

    @classmethod
    def from_buffer(cls, buffer: Any) -> Self:
        """A view of an object's memory, which must be just the size of the struct (or of several)."""
        view = memoryview(buffer)
        count, rest = divmod(view.nbytes, cls._type.size)
        if rest or (count != 1 and not issubclass(cls, Records)):
            raise ValueError(
                f"the buffer has {view.nbytes} bytes, and a {cls.__name__} takes {cls._type.size}"
            )
        return cls._view(_address_of(view), count, view.readonly, view)

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """A view of a NumPy array that has this struct's dtype."""
        return cls.from_buffer(_check_array(data, cls._dtype()))

    @classmethod
    def _dtype(cls) -> Any:
        if cls._made_dtype is None:
            cls._made_dtype = _dtype_of(cls._layout, cls._type.size, cls._types)
        return cls._made_dtype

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
        if not isinstance(value, Record):
            self._data[key] = value
            return
        chosen = range(self._count())[key]
        places = chosen if isinstance(chosen, range) else [chosen]
        if value._count() not in (1, len(places)):
            raise ValueError(f"{value._count()} structs do not go into {len(places)}")
        # Through the engine, which keeps alive what the structs point to. The copy is for an overlap.
        whole, source = _engine.Field(self._type, "[]", 0, self._type), value.__copy__()
        for index, place in enumerate(places):
            whole.__set__(self._part(place, 1), source._part(index % source._count(), 1))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._has_pointers():
            raise TypeError(f"this {type(self).__name__} points into the process, so it cannot be pickled")
        return type(self).from_buffer, (bytearray(self),)

    def __repr__(self) -> str:
        count = self._count()
        if count != 1:
            return f"<{count} of {type(self).__name__}>"
        # Pointers are not followed: only one member of a union is valid.
        shown = (
            f"{name}={_engine.Field(self._type, name, offset, self._types.of(spec)).__get__(self)!r}"
            for name, offset, spec in self._layout
            if spec[0] in ("int", "float", "bool", "chars", "named")
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    # The engine calls these for a field of several structs at once.

    def _column(self, name: str) -> Any:
        return self._data[name]

    def _set_column(self, name: str, value: Any) -> None:
        count = self._count()
        values = (
            list(value)
            if hasattr(value, "__len__") and not isinstance(value, str | bytes)
            else [value] * count
        )
        if len(values) != count:
            raise ValueError(f"{type(self).__name__}.{name}: {len(values)} values go with {count} structs")
        for index, item in enumerate(values):
            setattr(self._part(index, 1), name, item)

    def _count(self) -> int:
        return memoryview(self).nbytes // self._type.size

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
        return self._count()

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._column(key)
        if not isinstance(key, slice):
            return self._part(range(len(self))[key], 1)
        chosen = range(len(self))[key]
        if chosen.step == 1:
            return self._part(chosen.start, len(chosen))
        packed = self._zeros(len(chosen))  # C needs them side by side
        for index, place in enumerate(chosen):
            packed[index] = self._part(place, 1)
        return packed


def _checked_address(ptr: int) -> int:
    if not hasattr(ptr, "__index__"):
        raise TypeError(f"an address is an integer, not {type(ptr).__name__}")
    if not 0 <= ptr.__index__() < 2**64:
        raise OverflowError(f"{ptr} is not an address")
    return ptr.__index__()


class _Pointer(_engine.Struct):
    """Room for one address."""

    __slots__ = ()
    _type: _engine.Type


_Pointer._type = _engine.Type("struct", "pointer", 8, cls=_Pointer, family="pointer")


def _address_of(view: memoryview) -> int:
    slot = _Pointer._zeros(1)
    ADDRESS.write(slot.getPtr(), view)
    return int(ADDRESS.read(slot.getPtr()))


def make_class(name: str, module: str, is_array_like: bool) -> Any:
    return type(name, (Records if is_array_like else Record,), {"__slots__": (), "__module__": module})


def add_fields(owner: _engine.Type, layout: tuple[tuple[str, int, Spec], ...], types: Types) -> None:
    owner.cls._layout, owner.cls._types = layout, types
    for name, offset, spec in layout:
        field: Any
        if spec[0] in ("array", "counted", "list"):
            field = _Sequence(owner, name, offset, spec, types)
        else:
            field = _engine.Field(owner, name, offset, types.of(spec))
        is_column = issubclass(owner.cls, Records) and spec[0] in ("array", "chars", "named")
        setattr(owner.cls, name, _Column(name, field) if is_column else field)


class _Column:
    """A field of a Records that is more than a number. It reads as a NumPy array even of one struct."""

    def __init__(self, name: str, field: Any) -> None:
        self._name, self._field = name, field

    def __get__(self, record: Any, cls: type | None = None) -> Any:
        return self if record is None else record._column(self._name)

    def __set__(self, record: Any, value: Any) -> None:
        if hasattr(value, "dtype"):
            record._data[self._name] = _fitting(value, record._column(self._name).dtype)
        else:
            self._field.__set__(record, value)


class _Sequence:
    """A field of several values: `T[n]`, maybe with a count of those in use, or `T *` with a count.

    It reads as a view, a NumPy array or a Records. Assigning to it also sets the count.
    """

    def __init__(self, owner: _engine.Type, name: str, offset: int, spec: Spec, types: Types) -> None:
        self._name, self._offset, self._types = name, offset, types
        self.count = None
        if spec[0] != "array" and spec[3]:
            self.count = _engine.Field(owner, name, offset + spec[2], integer(spec[3], False))
        self._is_pointer = spec[0] == "list"
        self._spec = spec[1] if spec[0] == "counted" else spec
        self._owner = owner
        self._field = _engine.Field(owner, name, offset, types.of(spec))

    def __get__(self, record: Any, cls: type | None = None) -> Any:
        if record is None:
            return self
        if record._count() != 1:
            return record._column(self._name)
        if self._spec[0] == "chars":
            return self._field.__get__(record)
        element, count, owner = self._spec[1], self.count.__get__(record) if self.count else None, record
        if self._is_pointer:
            address, room = ADDRESS.read(record.ptr + self._offset), record._kept_length(self._offset)
            count = 0 if not address else 1 if count is None else count
            if room:
                # The view must keep the array itself, which the field lets go of when it is assigned again.
                owner = self._field.__get__(record)[0] if element[0] == "named" else record.__copy__()
        else:
            address, room = record.ptr + self._offset, self._spec[2]
        count = room if count is None else count if room is None else min(count, room)
        readonly = memoryview(record).readonly
        if element[0] == "named":
            return self._types.of(element).cls._view(address, count, readonly, owner)
        dtype = _dtype_of(element, None, self._types)
        return _array_at(record._view(address, 0, readonly, owner), dtype, count, address)

    def __set__(self, record: Any, value: Any) -> None:
        if self._spec[0] == "chars" or record._count() != 1:
            self._field.__set__(record, value)
            return
        if isinstance(value, Record):
            value = [value._part(index, 1) for index in range(value._count())]
        items = [] if value is None else list(value)
        used = len(items)
        if not self._is_pointer and self.count:
            if used > self._spec[2]:
                raise ValueError(
                    f"{self._owner.name}.{self._name}: {used} items do not fit in {self._spec[2]}"
                )
            items += self._zeros(self._spec[2] - used)
        self._field.__set__(record, items)
        if self.count:
            self.count.__set__(record, used)

    def allocate(self, record: Record, count: int) -> None:
        """Gives the field that many zeroed items, for the library to fill."""
        self.__set__(record, self._zeros(count))

    def _zeros(self, count: int) -> list[Any]:
        element = self._spec[1]
        return [self._types.of(element).cls._zeros(1) if element[0] == "named" else 0] * count
