"""The model's size for each channel format, against what the driver sets aside for an array of it."""

import pytest

from cupola.bindings import driver, runtime
from generator import model

SIDE = 4096  # large enough that padding does not show


def stated(library, enum):
    return {
        name: bits for name, bits in model.read_overrides(model.MODEL, library)["bits"][enum].items() if bits
    }


def measured_bits(format_):
    """For the fewest channels that the driver takes, or None if it has no such arrays."""
    description = driver.CUDA_ARRAY3D_DESCRIPTOR()
    description.Width = description.Height = SIDE
    description.Format, description.Flags = format_, driver.CUDA_ARRAY3D_DEFERRED_MAPPING
    for description.NumChannels in 1, 2, 3, 4:
        status, array = driver.cuArray3DCreate(description)
        if not status:
            status, needs = driver.cuArrayGetMemoryRequirements(array, 0)
            driver.cuArrayDestroy(array)
            return None if status else round(8 * needs.size / SIDE**2)
    return None


@pytest.mark.gpu
def test_each_size_is_what_the_driver_sets_aside(device):
    sizes = stated("driver", "CUarray_format")
    measured = {name: bits for name in sizes if (bits := measured_bits(driver.CUarray_format[name]))}
    print(f"{len(measured)} of {len(sizes)} formats measured")
    assert len(measured) > 30 and measured == {name: sizes[name] for name in measured}


def test_the_runtimes_formats_have_the_sizes_of_the_drivers():
    ours = stated("runtime", "cudaChannelFormatKind")
    theirs = stated("driver", "CUarray_format")
    assert ours.keys() < set(runtime.cudaChannelFormatKind.__members__)
    for part, driver_part in ("Normalized", "NORM_INT"), ("BlockCompressed", "_BC"), ("Planar4", "PLANAR_4"):
        assert sorted(v for k, v in ours.items() if part in k) == sorted(
            v for k, v in theirs.items() if driver_part in k
        )
