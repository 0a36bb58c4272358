"""Where the elements of an array lie."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from . import axes
from .axes import Extents


class _StridedLayout:
    """A shape, with strides and an offset in elements. Strides of None stand for C order."""

    __slots__ = ("_itemsize", "_offset", "_shape", "_strides")

    def __init__(
        self, shape: Sequence[int], strides: Sequence[int] | None, itemsize: int, divide_strides: bool = False
    ) -> None:
        self._shape, self._itemsize, self._offset = axes.integers(shape, "shape"), operator.index(itemsize), 0
        self._strides = None if strides is None else axes.integers(strides, "strides")
        if self._itemsize <= 0:
            raise ValueError(f"itemsize must be positive, not {itemsize}")
        if min(self._shape, default=0) < 0:
            raise ValueError(f"the shape {self._shape} has a negative length")
        if self._strides is not None and len(self._strides) != self.ndim:
            raise ValueError(f"the shape {self._shape} and the strides {self._strides} differ in length")
        if self._strides is not None and divide_strides:
            if any(stride % itemsize for stride in self._strides):
                raise ValueError(f"the strides {self._strides} are not whole elements of {itemsize} bytes")
            self._strides = tuple(stride // itemsize for stride in self._strides)

    @classmethod
    def dense(cls, shape: Sequence[int], itemsize: int, stride_order: Any = "C") -> _StridedLayout:
        """With no gaps, in the order "C", "F", or that of a tuple of axes whose last is the fastest."""
        shape = axes.integers(shape, "shape")
        named = {"C": range(len(shape)), "F": range(len(shape))[::-1]}
        order = named.get(stride_order, stride_order) if isinstance(stride_order, str) else stride_order
        return cls(shape, axes.dense_strides(shape, axes.permutation(order, len(shape))), itemsize)

    @classmethod
    def dense_like(cls, other: _StridedLayout, stride_order: Any = "K") -> _StridedLayout:
        """The same, with the shape of `other`; "K" also keeps the order of its strides."""
        order = other.stride_order if stride_order == "K" else stride_order
        return cls.dense(other.shape, other.itemsize, order)

    def to_dense(self, stride_order: Any = "K") -> _StridedLayout:
        """dense_like() of this layout."""
        return self.dense_like(self, stride_order)

    @property
    def shape(self) -> Extents:
        return self._shape

    @property
    def strides(self) -> Extents | None:
        return self._strides

    @property
    def itemsize(self) -> int:
        return self._itemsize

    @property
    def slice_offset(self) -> int:
        """Where the first element is."""
        return self._offset

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def volume(self) -> int:
        return math.prod(self._shape)

    @property
    def strides_in_bytes(self) -> Extents | None:
        return self._strides and tuple(stride * self._itemsize for stride in self._strides)

    @property
    def slice_offset_in_bytes(self) -> int:
        return self._offset * self._itemsize

    @property
    def _steps(self) -> Extents:
        return axes.dense_strides(self._shape, range(self.ndim)) if self._strides is None else self._strides

    def _axes(self) -> list[tuple[int, int]]:
        return list(zip(self._shape, self._steps, strict=True))

    @property
    def stride_order(self) -> Extents:
        """The axes, from the largest stride to the smallest."""
        steps = self._steps
        return tuple(sorted(range(self.ndim), key=lambda axis: (-abs(steps[axis]), -self._shape[axis])))

    def _is_dense_in(self, order: Sequence[int]) -> bool:
        dense = axes.dense_strides(self._shape, order)
        return not self.volume or all(n == 1 or s == d for (n, s), d in zip(self._axes(), dense, strict=True))

    @property
    def is_contiguous_c(self) -> bool:
        return self._is_dense_in(range(self.ndim))

    @property
    def is_contiguous_f(self) -> bool:
        return self._is_dense_in(range(self.ndim)[::-1])

    @property
    def is_contiguous_any(self) -> bool:
        return self._is_dense_in(self.stride_order)

    @property
    def is_dense(self) -> bool:
        """Whether the elements fill the offsets from 0 up, in some order."""
        return not self._offset and self.is_contiguous_any

    @property
    def is_unique(self) -> bool:
        """True only if no two elements share an address. Interleaved axes give False even if none do."""
        reach = 0
        for step, length in sorted((abs(step), length) for length, step in self._axes() if length > 1):
            if step <= reach:
                return not self.volume
            reach += step * (length - 1)
        return True

    @property
    def offset_bounds(self) -> tuple[int, int]:
        """The lowest and the highest offset of an element; (0, -1) if there is none."""
        if not self.volume:
            return 0, -1
        spans = [step * (length - 1) for length, step in self._axes()]
        return self._offset + sum(s for s in spans if s < 0), self._offset + sum(s for s in spans if s > 0)

    @property
    def min_offset(self) -> int:
        return self.offset_bounds[0]

    @property
    def max_offset(self) -> int:
        return self.offset_bounds[1]

    def required_size_in_bytes(self) -> int:
        """How large an allocation must be to hold every element."""
        if self.min_offset < 0:
            raise ValueError(f"the layout reaches {-self.min_offset} elements before the start of its memory")
        return (self.max_offset + 1) * self._itemsize

    def _with(self, found: Sequence[tuple[int, int]], offset: int | None = None) -> _StridedLayout:
        made = _StridedLayout([length for length, _ in found], [step for _, step in found], self._itemsize)
        made._offset = self._offset if offset is None else offset
        return made

    def permuted(self, axis_order: Sequence[int]) -> _StridedLayout:
        found = self._axes()
        return self._with([found[axis] for axis in axes.permutation(axis_order, self.ndim)])

    def reshaped(self, shape: Sequence[int]) -> _StridedLayout:
        """The same elements in C order, if strides can say that. One length may be -1."""
        shape = axes.inferred(axes.integers(shape, "shape"), self.volume)
        runs = self.squeezed().flattened()._axes()
        strides = axes.split(runs, shape) if self.volume else (0,) * len(shape)
        if strides is None:
            raise ValueError(f"{self} cannot take the shape {shape} without a copy")
        return self._with(list(zip(shape, strides, strict=True)))

    def flattened_axis_mask(self) -> int:
        """A bit for each axis that flattened() can join to the one before."""
        return axes.merged(self._shape, self._steps)[2]

    def flattened(self, start_axis: int = 0, end_axis: int = -1, mask: int | None = None) -> _StridedLayout:
        """Joins what it can of the axes from `start_axis` to `end_axis`, or of those in `mask`."""
        if mask is None:
            first, last = (axes.axis_of(axis, self.ndim or 1) for axis in (start_axis, end_axis))
            mask = sum(1 << axis for axis in range(first + 1, last + 1))
        shape, strides, _ = axes.merged(self._shape, self._steps, mask)
        return self._with(list(zip(shape, strides, strict=True)))

    def squeezed(self) -> _StridedLayout:
        """Without the axes of length 1."""
        return self._with([axis for axis in self._axes() if axis[0] != 1] if self.volume else [(0, 0)])

    def unsqueezed(self, axis: int | Sequence[int]) -> _StridedLayout:
        """With new axes of length 1 at these places."""
        given = axes.integers(axis if isinstance(axis, Sequence) else [axis], "axis")
        places = {axes.axis_of(place, self.ndim + len(given)) for place in given}
        if len(places) != len(given):
            raise ValueError(f"{axis} names an axis twice")
        found, last = self._axes(), (1, *self._steps)[-1]
        for place in sorted(places, reverse=True):
            index = place - sum(other < place for other in places)
            found.insert(index, (1, math.prod(found[index]) if index < len(found) else last))
        return self._with(found)

    def broadcast_to(self, shape: Sequence[int]) -> _StridedLayout:
        shape = axes.integers(shape, "shape")
        found = [(1, 0)] * (len(shape) - self.ndim) + self._axes()
        if len(found) != len(shape) or any(n not in (1, m) for (n, _), m in zip(found, shape, strict=True)):
            raise ValueError(f"the shape {self._shape} cannot be broadcast to {shape}")
        return self._with([(m, step if n == m else 0) for (n, step), m in zip(found, shape, strict=True)])

    def repacked(
        self, itemsize: int, data_ptr: int = 0, axis: int = -1, keep_dim: bool = True
    ) -> _StridedLayout:
        """The same bytes as elements of another size. `axis` must be contiguous, and changes its length."""
        if itemsize == self._itemsize:
            return self
        axis, found = axes.axis_of(axis, self.ndim), self._axes()
        if itemsize <= 0 or max(itemsize, self._itemsize) % min(itemsize, self._itemsize):
            raise ValueError(f"elements of {self._itemsize} bytes cannot be repacked into {itemsize}")
        if found[axis][1] != 1 or not found[axis][0]:
            raise ValueError(f"axis {axis} must have a stride of 1, and not be empty")
        if itemsize > self._itemsize and (self._common_bytes(axis) % itemsize or data_ptr % itemsize):
            raise ValueError(f"a length, a stride or the address is not a multiple of {itemsize} bytes")
        found = [(length, step * self._itemsize // itemsize) for length, step in found]
        length = self._shape[axis] * self._itemsize // itemsize
        found[axis : axis + 1] = [(length, 1)] if keep_dim or length != 1 else []
        made = self._with(found, self.slice_offset_in_bytes // itemsize)
        made._itemsize = itemsize
        return made

    def _common_bytes(self, axis: int) -> int:
        others = [step for index, step in enumerate(self._steps) if index != axis]
        return self._itemsize * math.gcd(self._shape[axis], self._offset, *others)

    def max_compatible_itemsize(self, max_itemsize: int = 16, data_ptr: int = 0, axis: int = -1) -> int:
        """The largest size that divides `max_itemsize`, and that repacked() takes."""
        if max_itemsize < self._itemsize:
            raise ValueError(f"max_itemsize is {max_itemsize}, but an element has {self._itemsize} bytes")
        axis = axes.axis_of(axis, self.ndim)
        if self._steps[axis] != 1 or not self._shape[axis]:
            return self._itemsize
        size = math.gcd(self._common_bytes(axis), data_ptr, max_itemsize)
        return self._itemsize if size % self._itemsize else size

    def sliced(self, slices: Any) -> _StridedLayout:
        """By an integer or a slice for each of the first axes."""
        slices, found, offset = slices if isinstance(slices, tuple) else (slices,), [], self._offset
        if len(slices) > self.ndim:
            raise ValueError(f"{len(slices)} indices are too many for {self.ndim} axes")
        for given, (length, step) in zip(slices, self._axes(), strict=False):
            if isinstance(given, slice):
                kept = range(length)[given]
                found.append((len(kept), step * kept.step))
                offset += step * kept.start if kept else 0
            elif -length <= operator.index(given) < length:
                offset += step * (operator.index(given) % length)
            else:
                raise ValueError(f"there is no index {given} in an axis of {length}")
        return self._with(found + self._axes()[len(slices) :], offset)

    __getitem__ = sliced

    def _values(self) -> tuple[Any, ...]:
        return self._shape, self._strides, self._itemsize, self._offset

    def __eq__(self, other: object) -> bool:
        return self._values() == other._values() if isinstance(other, _StridedLayout) else NotImplemented

    def __repr__(self) -> str:
        return "_StridedLayout(shape={}, strides={}, itemsize={}, slice_offset={})".format(*self._values())
