"""The checks that come before the driver's refuse what it refuses, and nothing else."""

import random

import numpy as np
import pytest
from texture.fake_driver import LIMITS
from texture.making import array, mipmap, texture

from cupola.bindings import driver as raw
from cupola.core import Buffer, CUDAError
from cupola.core._tensor_map import TensorMapDescriptorOptions, rules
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
    for check in "require_multiple", "require_within":
        monkeypatch.setattr(_resources, check, lambda *_: None)
    theirs = [outcome(lambda case=case: texture(case)) for case in cases]
    assert [found == "made" for found in ours] == [
        found == "made" for found in theirs
    ] and "refused" not in ours


@pytest.mark.parametrize("kind", ["Tiled", "Im2col", "Im2colWide"])
def test_tensor_maps_have_the_drivers_rules(device, stream, kind):
    if not device.properties.tensor_map_access_supported:
        pytest.skip("needs compute capability 9.0")
    generator, memory, differences, made = random.Random(0), device.allocate(64, stream=stream), [], 0

    def pick(usual, rare=()):
        return generator.choice(rare if rare and generator.random() < 0.04 else usual)

    for _ in range(4000):
        rank = pick([1, 2, 3, 4, 5] if kind == "Tiled" else [3, 4, 5])
        code, dtype = pick([(0, "uint8"), (3, "int32"), (6, "float16"), (8, "float64")])
        size = np.dtype(dtype).itemsize
        shape = [pick([2, 8, 300], [2**31, 2**31 + 1, 2**32, 2**32 + 1]) for _ in range(rank)]
        strides = [pick([0, 32, 4096], [8, 16, 2**40 - 32, 2**40]) for _ in range(rank - 1)]
        steps = [pick([1, 1, 2, 8], [0, 9]) for _ in range(rank)]
        address = memory.handle + pick([0], [8, 16, 32])
        choices = pick([0, 0, 0, 1, 2]), pick([0, 1, 2, 3]), pick([0, 3]), pick([0], [1])
        row = pick([16, 32, 64, 128, 256], [8, 24, 48, 512]) // size
        lower, upper = (
            [pick([0, -1, 1], [-17, -16, 15, 16, 127, 128, -129, 32768]) for _ in shape[2:]] for _ in "lu"
        )
        box = [*(pick([1, 2, 7], [0, 256, 257]) for _ in shape[1:]), row]
        pixels, mode = pick([1, 8, 128], [0, 1024, 1025]), pick([0, 1])

        tensor = rules.Tensor(
            address, tuple(shape), (*(s // size for s in strides), 1), np.dtype(dtype), size
        )
        defaults = list(vars(TensorMapDescriptorOptions(())).values())[3:]
        options = TensorMapDescriptorOptions(
            box, steps, None, *(type(d)(c) for d, c in zip(defaults, choices, strict=True))
        )
        if kind == "Tiled":
            rule, ours, theirs = rules.tiled, (), (box[::-1],)
        elif kind == "Im2col":
            rule, ours, theirs = (
                rules.im2col,
                (lower, upper, row, pixels),
                (lower[::-1], upper[::-1], row, pixels),
            )
        else:
            theirs = lower[-1], upper[-1], row, pixels
            rule, ours = rules.im2col_wide, (*theirs, rules.TensorMapIm2ColWideMode(mode))
        last = (choices[0], mode, *choices[1:]) if kind == "Im2colWide" else choices
        encode = getattr(raw, f"cuTensorMapEncode{kind}")
        status, expected = encode(
            code, rank, address, shape[::-1], strides[::-1], *theirs, steps[::-1], *last
        )
        try:
            refusal, found = encode(**rule(tensor, options, *ours))
        except ValueError as error:
            if not status:
                differences.append(("too strict", str(error), tensor, options, ours))
            continue
        if refusal or status or bytes(found) != bytes(expected):
            differences.append(("unexplained" if refusal else "other bytes", "", tensor, options, ours))
        made += 1
    assert not differences and 200 < made < 3800, "\n".join(
        map(str, [len(differences), made, *differences[:40]])
    )
