"""The checks that come before the driver's refuse what it refuses, and nothing else."""

import operator
import random
from functools import partial

import numpy as np
import pytest
from texture.fake_driver import LIMITS
from texture.making import array, mipmap, texture

from cupola.bindings import driver as raw
from cupola.core import Buffer, CUDAError
from cupola.core._tensor_map import (
    TensorMapDescriptorOptions,
    TensorMapIm2ColWideMode,
    TensorMapInterleave,
    TensorMapL2Promotion,
    TensorMapOOBFill,
    TensorMapSwizzle,
    rules,
)
from cupola.core.texture import ResourceDescriptor, _arrays, _resources

pytestmark = pytest.mark.gpu


def outcome(make):
    try:
        make()
    except CUDAError as error:
        return "explained" if isinstance(error, ValueError) else "refused"
    return "made"


def test_the_fake_has_an_h100s_limits(device):
    if device.arch != "90":
        pytest.skip("needs compute capability 9.0")
    assert {name: getattr(device.properties, f"maximum_{name.lower()}") for name in LIMITS} == LIMITS


def test_arrays_have_the_drivers_limits(device, monkeypatch):
    sizes = [2**bits + extra for bits in range(13, 18) for extra in (0, 1)]
    shapes = [
        (*[2] * axis, size, *[2] * (rank - axis - 1))
        for rank in (1, 2, 3)
        for axis in range(rank)
        for size in sizes
    ]
    cases = [
        (make, shape, surface) for make in (array, mipmap) for shape in shapes for surface in (False, True)
    ]

    def outcomes():
        return {case: outcome(lambda c=case: c[0](c[1], format="uint8", surface=c[2])) for case in cases}

    ours = outcomes()
    monkeypatch.setattr(_arrays, "check_shape", lambda *_: None)
    pairs = {case: (ours[case], theirs) for case, theirs in outcomes().items()}
    assert not {
        case: pair for case, pair in pairs.items() if pair not in (("made", "made"), ("explained", "refused"))
    }


def test_textures_of_buffers_have_the_drivers_limits(device, stream, monkeypatch):
    real = device.allocate(2**30 + 4096, stream=stream)
    stream.sync()
    one_byte, cases = {"format": "uint8", "num_channels": 1}, []
    for offset, size in (0, 2**30), (0, 2**30 + 1), (256, 16), (512, 16):
        cases.append(
            ResourceDescriptor.from_linear(Buffer.from_handle(real.handle + offset, size), **one_byte)
        )
    for width, height, pitch in [
        *[(width, 2, 2**18) for width in (131072, 131073)],
        *[(2, height, 32) for height in (65000, 65001, 65537)],
        *[(2, 2, pitch) for pitch in (16, 32, 48, 2097120, 2097152)],
    ]:
        cases.append(
            ResourceDescriptor.from_pitch2d(real, **one_byte, width=width, height=height, pitch_bytes=pitch)
        )
    ours = [outcome(lambda case=case: texture(case)) for case in cases]
    for check in "check_linear", "check_pitched":
        monkeypatch.setattr(_resources, check, lambda *_: None)
    theirs = [outcome(lambda case=case: texture(case)) for case in cases]
    assert [found == "made" for found in ours] == [
        found == "made" for found in theirs
    ] and "refused" not in ours


def random_map(generator, kind, base):
    """Our rule for a map near some limit, and the driver's own arguments for the same."""

    def pick(usual, rare=()):
        return generator.choice(rare if rare and generator.random() < 0.04 else usual)

    rank = pick([1, 2, 3, 4, 5] if kind == "Tiled" else [3, 4, 5])
    code, dtype = pick([(0, "uint8"), (3, "int32"), (6, "float16"), (8, "float64")])
    size, huge = np.dtype(dtype).itemsize, [2**31 + 1, 2**32 + 1, *[2**32] * (kind == "Tiled")]
    corners = [-17, -16, 15, 16, 127, 128, -129, 32768]
    if kind == "Im2colWide":  # the 13.0 driver gives these the limits of Im2col, though the manual does not
        huge, corners = [2**32 + 1], [-16, 15, 32768]
    shape = [pick([2, 8, 300], huge) for _ in range(rank)]
    strides = [pick([0, 32, 4096], [8, 16, 2**40 - 32, 2**40]) for _ in range(rank - 1)]
    steps = [pick([1, 1, 2, 8], [0, 9]) for _ in range(rank)]
    address = base + pick([0], [8, 16, 32])
    row = pick([16, 32, 64, 128, 256], [8, 24, 48, 512]) // size
    box = [*(pick([1, 2, 7], [0, 256, 257]) for _ in shape[1:]), row]
    lower, upper = ([pick([0, -1, 1], corners) for _ in shape[2:]] for _ in range(2))
    pixels, mode = pick([1, 8, 128], [0, 1024, 1025]), pick(list(TensorMapIm2ColWideMode))
    # The driver lets through two swizzles that its manual forbids, and we do not.
    interleave = pick([0, 0, 0, 1] if kind == "Im2colWide" else [0, 0, 0, 1, 2])
    swizzle = 1 if interleave == 2 else pick([2, 3] if kind == "Im2colWide" else [0, 1, 2, 3])
    choices = interleave, swizzle, pick([0, 3]), pick([0], [1])

    tensor = rules.Tensor(address, tuple(shape), (*(s // size for s in strides), 1), np.dtype(dtype), size)
    enums = TensorMapInterleave, TensorMapSwizzle, TensorMapL2Promotion, TensorMapOOBFill
    options = TensorMapDescriptorOptions(box, steps, None, *map(operator.call, enums, choices))
    if kind == "Tiled":
        rule, middle = partial(rules.tiled, tensor, options), [box[::-1]]
    elif kind == "Im2col":
        rule = partial(rules.im2col, tensor, options, lower, upper, row, pixels)
        middle = [lower[::-1], upper[::-1], row, pixels]
    else:
        middle, choices = [lower[-1], upper[-1], row, pixels], (interleave, mode, *choices[1:])
        rule = partial(rules.im2col_wide, tensor, options, *middle, mode)
    return rule, (code, rank, address, shape[::-1], [*strides[::-1], 0], *middle, steps[::-1], *choices)


@pytest.mark.filterwarnings("ignore:element_strides")
@pytest.mark.parametrize("kind", ["Tiled", "Im2col", "Im2colWide"])
def test_tensor_maps_have_the_drivers_rules(device, stream, kind):
    if not device.properties.tensor_map_access_supported:
        pytest.skip("needs compute capability 9.0")
    generator, memory = random.Random(0), device.allocate(64, stream=stream)
    encode, differences, made = getattr(raw, f"cuTensorMapEncode{kind}"), [], 0
    room = device.properties.max_shared_memory_per_multiprocessor
    for _ in range(4000):
        rule, arguments = random_map(generator, kind, memory.handle)
        status, expected = encode(*arguments)
        try:
            ours = rule()
            rules.check_fit(ours, rule.args[0].itemsize, room)
            refusal, found = encode(**ours)
        except ValueError as error:
            if not status:
                differences.append(f"too strict: {error}: {arguments}")
            continue
        if refusal or status or bytes(found) != bytes(expected):
            differences.append(f"{'unexplained' if refusal else 'other bytes'}: {arguments}")
        made += 1
    assert not differences and 200 < made < 3800, "\n".join([f"{made} made", *differences[:30]])
