"""The irregular functions that the driver and the runtime both have, written once for the two."""

import ctypes
import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from ..._engine import Handle, Struct, Type
from .._callbacks import OneShot, is_python_callable
from .._library import Library
from .._options import Options, value_type
from . import Result


class Names(NamedTuple):
    """What one of the two libraries calls the things that they share."""

    is_capturing: str
    host_function: str
    stream_callback: str
    graph_node: str
    graphics_resource: str
    edge_data: str
    jit_option: str
    library_option: str
    log_iterator: str
    location: str
    range_attribute: str
    group_parameters: str


class Twins:
    """Each method takes the name of the raw function, and then its Python arguments."""

    def __init__(self, owner: Library, names: Names) -> None:
        self._owner = owner
        self._names = names
        self.raw: Callable[[str], Callable[..., Result]] = cache(owner.raw)  # spares the table's lock

    def _type(self, name: str) -> Type:
        return self._owner.types.named(name)

    # ---- functions that run once: a Python callable, or an address ----

    def launch_host_function(self, name: str, stream: Any, function: Any, data: Any, *rest: int) -> Result:
        if not is_python_callable(function):
            return self.raw(name)(stream, function, data, *rest)
        status, is_capturing = self.raw(self._names.is_capturing)(stream)
        return OneShot(function, data, repeats=bool(status or is_capturing)).hand_over(
            self._owner, self._names.host_function, lambda *shot: self.raw(name)(stream, *shot, *rest)
        )

    def add_stream_callback(self, name: str, stream: Any, function: Any, data: Any, flags: int) -> Result:
        """A capturing stream refuses these, so they never repeat."""
        if not is_python_callable(function):
            return self.raw(name)(stream, function, data, flags)
        return OneShot(function, data).hand_over(
            self._owner, self._names.stream_callback, lambda *shot: self.raw(name)(stream, *shot, flags)
        )

    def create_user_object(self, name: str, data: Any, destroy: Any, *rest: int) -> Result:
        if not is_python_callable(destroy):
            return self.raw(name)(data, destroy, *rest)
        return OneShot(destroy, data).hand_over(
            self._owner, self._names.host_function, lambda at, ticket: self.raw(name)(ticket, at, *rest)
        )

    # ---- the rest ----

    def load_library(self, name: str, code: Any, jit: tuple[Any, ...], own: tuple[Any, ...]) -> Result:
        """`jit` and `own` are each (count, options, values)."""
        with (
            Options(self._owner, self._names.jit_option, *jit) as jit_slots,
            Options(self._owner, self._names.library_option, *own) as own_slots,
        ):
            return self.raw(name)(code, jit[1], jit_slots, jit[0], own[1], own_slots, own[0])

    def capture_info(self, name: str, stream: Any) -> Result:
        """The arrays are copied, since the next call on the stream may free them."""
        result = self.raw(name)(stream)
        if result[0]:
            return result
        arrays, count = result[4:-1], result[-1]
        elements = map(self._type, (self._names.graph_node, self._names.edge_data))
        lists = [
            [element.read(first + i * element.size) if first else element.cls() for i in range(count)]
            for first, element in zip(arrays, elements, strict=False)
        ]
        return (*result[:4], *lists, count)

    def map_resources(self, name: str, count: int, resources: Any, stream: Any) -> Result:
        """An int is the address of an array, as in C."""
        if isinstance(resources, int):
            element = self._type(self._names.graphics_resource)
            resources = [element.read(resources + i * element.size) for i in range(count if resources else 0)]
        return self.raw(name)(count, [resources] if isinstance(resources, Handle) else resources, stream)

    def dump_logs(self, name: str, iterator: Any, *rest: Any) -> Result:
        cls = self._type(self._names.log_iterator).cls
        if iterator is not None and type(iterator) is not cls:
            iterator = cls(iterator)
        status, *outputs = self.raw(name)(iterator, *rest)
        return (status, None if status else iterator, *outputs)

    def range_attribute(self, name: str, size: int, attribute: int, pointer: Any, count: int) -> Result:
        value = _RangeValue(self._owner, self._names.range_attribute, attribute, size)
        (status,) = self.raw(name)(value.address, size, attribute, pointer, count)
        return status, None if status else value.read()

    def range_attributes(
        self, name: str, sizes: Sequence[int], attributes: Sequence[int], wanted: int, *memory: Any
    ) -> Result:
        if operator.index(wanted) > min(len(sizes), len(attributes)):
            raise ValueError(
                f"{name}(): numAttributes is {wanted}, "
                f"but there are {len(sizes)} sizes and {len(attributes)} attributes"
            )
        enum = self._names.range_attribute
        sizes, attributes = list(sizes), list(attributes)
        values = [_RangeValue(self._owner, enum, attributes[i], sizes[i]) for i in range(wanted)]
        (status,) = self.raw(name)([value.address for value in values], sizes, attributes, wanted, *memory)
        return status, None if status else [value.read() for value in values]

    def location_info(
        self, name: str, pointer: Any, size: int, summary: int, sampling: int, out: Any
    ) -> Result:
        """There is a location for each `summary` bytes. The library refuses a `summary` of zero."""
        size, summary = operator.index(size), operator.index(summary)
        needed = -(-size // summary) if summary > 0 else 0
        with _Updated(
            self._type(self._names.location), out, needed, f"{name}() argument 'location_out'"
        ) as at:
            return self.raw(name)(pointer, size, summary, sampling, at)

    def split_resource(self, name: str, count: int, resource: Any, flags: int, groups: Any) -> Result:
        """The library fills in the members of `groups` that were left at zero."""
        element = self._type(self._names.group_parameters)
        with _Updated(element, groups, operator.index(count), f"{name}() argument 'groupParams'") as at:
            return self.raw(name)(count, resource, flags, at)


class _RangeValue:
    """Room for the value of one attribute of a range of managed memory."""

    def __init__(self, owner: Library, enum: str, attribute: int, size: int) -> None:
        self._type = value_type(owner, enum, attribute)
        self._is_list = owner.types.named(enum).cls(attribute).name.lower().endswith("by")
        if not 0 <= operator.index(size) <= 2**24:  # four bytes for each device
            raise ValueError(f"the size of an attribute's value cannot be {size}")
        self._size = size
        self._room = ctypes.create_string_buffer(max(int(size), self._type.size))
        self.address = ctypes.addressof(self._room)

    def read(self) -> Any:
        if not self._is_list:
            return self._type.read(self.address)
        step = self._type.size
        return [self._type.read(self.address + i * step) for i in range(self._size // step)]


class _Updated:
    """Lays the caller's structs out in a row for one call, and copies the row back into them on exit."""

    def __init__(self, element: Type, given: Any, needed: int, what: str) -> None:
        self._structs: list[Any] = []
        self._row: Any = given
        if isinstance(given, int):
            return  # an address is the caller's business
        structs = [given] if isinstance(given, Struct) else [] if given is None else given
        if not isinstance(structs, list | tuple):
            raise TypeError(f"{what}: expected a list of {element.name}, got {type(given).__name__}")
        if len(structs) < needed:
            raise ValueError(f"{what}: it has {len(structs)} items, but the call needs {needed}")
        self._structs, self._size = list(structs), element.size
        self._row = ctypes.create_string_buffer(len(structs) * element.size) if structs else None
        for index, struct in enumerate(self._structs):
            try:
                element.write(ctypes.addressof(self._row) + index * element.size, struct)
            except TypeError as error:
                raise TypeError(f"{what}: item {index}: {error}") from None

    def __enter__(self) -> Any:
        return self._row

    def __exit__(self, *error: object) -> None:
        for index, struct in enumerate(self._structs):
            memoryview(struct)[:] = self._row[index * self._size : (index + 1) * self._size]
