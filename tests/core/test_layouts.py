"""Layouts, on random arrays: against NumPy for where elements lie, and against upstream for the rest."""

import random

import numpy as np
import pytest

from cupola.core._view.layout import _StridedLayout as Layout

BASE = np.arange(10**4, dtype=np.int32)  # each element is its own offset


def offsets(layout):
    grids = np.indices(layout.shape)
    return np.tensordot(np.array(layout.strides, int), grids, 1) + layout.slice_offset


def random_pairs(seed, cls=Layout):
    """Arrays, each with its layout."""
    chance = random.Random(seed)
    for _ in range(150):
        shape = [chance.choice([1, 2, 3, 4]) for _ in range(chance.randint(1, 4))]
        order = tuple(chance.sample(range(len(shape)), len(shape)))
        choices = [slice(None)] * 6 + [slice(1, None), slice(None, None, -1), slice(None, None, 2), -1]
        index = tuple(chance.choice(choices) for _ in shape[1:])
        array = BASE[: np.prod(shape)].reshape(shape).transpose(order)[index]
        yield array, cls.dense(tuple(shape), 4).permuted(order)[index]


def test_slices_and_permutations_reach_the_elements_that_numpy_does():
    for array, layout in random_pairs(1):
        assert np.array_equal(offsets(layout), array)
        assert (layout.is_contiguous_c, layout.is_contiguous_f) == (array.flags.c_contiguous, array.flags.f_contiguous)  # fmt: skip
        assert layout.is_unique and layout.offset_bounds == ((array.min(), array.max()) if array.size else (0, -1))  # fmt: skip
        assert np.array_equal(offsets(layout.flattened()).ravel(), array.ravel())
        assert np.array_equal(offsets(layout.unsqueezed((0, 2))), np.expand_dims(array, (0, 2)))
        wide = (2, *array.shape)
        assert np.array_equal(offsets(layout.broadcast_to(wide)), np.broadcast_to(array, wide))
        assert layout.broadcast_to(wide).is_unique == (not array.size)


def test_a_reshape_works_exactly_where_numpy_needs_no_copy():
    outcomes = set()
    for array, layout in random_pairs(2):
        for shape in [(-1,), (2, -1), (-1, 1, 3)]:
            if array.size and array.size % -np.prod(shape) == 0:
                outcomes.add(in_place := np.shares_memory(array.reshape(shape), BASE))
                if in_place:
                    assert np.array_equal(offsets(layout.reshaped(shape)), array.reshape(shape))
                else:
                    with pytest.raises(ValueError, match="without a copy"):
                        layout.reshaped(shape)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "expression",
    [
        "x.is_contiguous_any, x.is_dense, x.volume, x.strides_in_bytes, x.slice_offset_in_bytes",
        "x.squeezed().stride_order, x.required_size_in_bytes()",
        "x.squeezed().to_dense()",
        "x.squeezed().to_dense('F')",
        "x.flattened_axis_mask()",
        "x.flattened(1, -1)",
        "x.unsqueezed(1)",
        "x.repacked(8)",
        "x.repacked(16, keep_dim=False)",
        "x.repacked(1, axis=0)",
        "x.max_compatible_itemsize(), x.max_compatible_itemsize(data_ptr=8, axis=0)",
    ],
)
def test_a_layout_agrees_with_upstream(expression):
    theirs = pytest.importorskip("cuda.core._layout")._StridedLayout

    def outcome(x):
        try:
            y = eval(expression)
        except ValueError:
            return ValueError
        return (y.shape, y.strides, y.itemsize, y.slice_offset) if hasattr(y, "itemsize") else y

    for (array, ours), (_, other) in zip(random_pairs(3), random_pairs(3, theirs), strict=True):
        assert not array.size or outcome(ours) == outcome(other), ours


@pytest.mark.parametrize(
    "arguments",
    [((-1,), None, 4), ((2,), (1, 1), 4), ((2,), None, 0), ((2,), (6,), 4, True), ((1,) * 65, None, 4)],
)
def test_a_layout_that_cannot_be_is_refused(arguments):
    with pytest.raises(ValueError):
        Layout(*arguments)
