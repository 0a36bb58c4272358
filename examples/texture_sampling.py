"""Enlarges an image four times with the texture unit's bilinear filter."""

# Needs: gpu

import numpy as np

from cupola.core import Device, LaunchConfig, Program, launch
from cupola.core.texture import OpaqueArrayOptions, ResourceDescriptor, TextureObjectOptions

SOURCE = """
extern "C" __global__ void enlarge(cudaTextureObject_t image, float *out, int width, float scale) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    out[y * width + x] = tex2D<float>(image, (x + 0.5f) / scale, (y + 0.5f) / scale);
}
"""
HEIGHT, WIDTH, SCALE = 24, 40, 4

device = Device()
device.set_current()
stream = device.create_stream()
enlarge = Program(SOURCE, "c++").compile("cubin").get_kernel("enlarge")

image = np.random.default_rng(0).random((HEIGHT, WIDTH), np.float32)
array = device.create_opaque_array(
    OpaqueArrayOptions(shape=(WIDTH, HEIGHT), format="float32", num_channels=1)
)
array.copy_from(image, stream=stream)
texture = device.create_texture_object(
    resource=ResourceDescriptor.from_opaque_array(array), options=TextureObjectOptions(filter_mode="linear")
)

large = np.empty((SCALE * HEIGHT, SCALE * WIDTH), np.float32)
out = device.allocate(large.nbytes, stream=stream)
config = LaunchConfig(grid=(SCALE * WIDTH // 16, SCALE * HEIGHT // 16), block=(16, 16))
launch(stream, config, enlarge, texture, out, SCALE * WIDTH, SCALE)
out.copy_to(large, stream=stream)


def stretch(row):
    """A pixel's value is at its centre."""
    return np.interp((np.arange(SCALE * len(row)) + 0.5) / SCALE, np.arange(len(row)) + 0.5, row)


expected = np.apply_along_axis(stretch, 0, np.apply_along_axis(stretch, 1, image))
error = np.abs(large - expected).max()
assert error < 1e-5
print(f"enlarged {WIDTH} x {HEIGHT} pixels {SCALE} times, within {error:.0e} of NumPy")
