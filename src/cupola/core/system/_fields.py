"""Counters and readings that NVML gives by number."""

import operator
import reprlib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ...bindings import nvml
from ._queries import explained
from .typing import FieldId

# The member of the union that holds each ValueType.
_MEMBERS = dict(enumerate(("d_val", "ui_val", "ul_val", "ull_val", "sll_val", "si_val", "us_val")))


@dataclass(frozen=True, slots=True, eq=False)
class FieldValue:
    """One field, with when it was sampled (since 1970) and how long that took, in microseconds."""

    field_id: FieldId
    scope_id: int
    timestamp: int
    latency_usec: int
    _record: Any = field(repr=False)

    @property
    def value(self) -> int | float:
        """Raises the NvmlError that kept this field from being read, if any did."""
        if self._record.nvml_return:
            raise explained(self._record.nvml_return, f"the field {self.field_id.name} could not be read")
        if (kind := self._record.value_type) not in _MEMBERS:
            raise RuntimeError(f"the field {self.field_id.name} has the unknown type of value {kind}")
        # The union ends the struct. As `record.value` it would be a NumPy array.
        union = nvml.Value.from_buffer(bytes(self._record)[-nvml.Value._type.size :])
        number: int | float = getattr(union, _MEMBERS[kind])
        return number


class FieldValues(tuple[FieldValue, ...]):
    """The fields that were asked for, in that order. Each can have failed by itself."""

    __slots__ = ()

    def validate(self) -> None:
        """Raise the error of the first field that could not be read."""
        self.get_all_values()

    def get_all_values(self) -> list[int | float]:
        """Every `value`. Raises as `validate()` does."""
        return [each.value for each in self]


def _key(given: Any) -> tuple[int, int]:
    try:
        field_id, scope = given if isinstance(given, tuple | list) else (given, 0)
        return operator.index(field_id), operator.index(scope)
    except (TypeError, ValueError):
        raise ValueError(f"a field is a FieldId or (FieldId, scope), not {reprlib.repr(given)}") from None


def _keys(field_ids: Iterable[int | tuple[int, int]]) -> list[tuple[int, int]]:
    if isinstance(field_ids, str | bytes) or not isinstance(field_ids, Iterable):
        raise TypeError(f"field_ids is a list, not {type(field_ids).__name__}; for one field, write [field]")
    if isinstance(field_ids, tuple) and [type(each) for each in field_ids] == [FieldId, int]:
        warnings.warn(
            f"{field_ids} is taken as two fields; for one field with a scope, write [(field, scope)]",
            stacklevel=4,
        )
    return [_key(each) for each in field_ids]


def read(handle: int, field_ids: Iterable[int | tuple[int, int]]) -> FieldValues:
    return FieldValues(
        FieldValue(FieldId(each.field_id), each.scope_id, each.timestamp, each.latency_usec, each)
        for each in nvml.device_get_field_values(handle, _keys(field_ids))
    )


def clear(handle: int, field_ids: Iterable[int | tuple[int, int]]) -> None:
    nvml.device_clear_field_values(handle, _keys(field_ids))
