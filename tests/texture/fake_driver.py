"""The driver's functions for arrays, textures, tensor maps and OpenGL, which the CPU device lacks.

They keep books and move bytes, so that ownership and every check is tested with no GPU. Nothing samples.
"""

import ctypes
import itertools
from types import SimpleNamespace

from cupola.bindings.checked import CUDAError, driver

# An H100's, which test_limits_on_gpu.py compares with the real ones.
LIMITS = {
    "TEXTURE1D_WIDTH": 131072,
    "TEXTURE2D_WIDTH": 131072,
    "TEXTURE2D_HEIGHT": 65536,
    "TEXTURE3D_WIDTH": 16384,
    "TEXTURE3D_HEIGHT": 16384,
    "TEXTURE3D_DEPTH": 16384,
    "TEXTURE3D_WIDTH_ALTERNATE": 8192,
    "TEXTURE3D_HEIGHT_ALTERNATE": 8192,
    "TEXTURE3D_DEPTH_ALTERNATE": 32768,
    "TEXTURE1D_MIPMAPPED_WIDTH": 32768,
    "TEXTURE2D_MIPMAPPED_WIDTH": 32768,
    "TEXTURE2D_MIPMAPPED_HEIGHT": 32768,
    "TEXTURE2D_LINEAR_WIDTH": 131072,
    "TEXTURE2D_LINEAR_HEIGHT": 65000,
    "TEXTURE2D_LINEAR_PITCH": 2097120,
    "SURFACE1D_WIDTH": 32768,
}


class FakeDriver:
    def __init__(self, monkeypatch):
        self.live = {}
        self.shared = {}  # what OpenGL has, by name
        self._handles = itertools.count(1)
        self._attribute = driver.cuDeviceGetAttribute
        for name in dir(self):
            if name.startswith("cu"):
                monkeypatch.setattr(driver, name, getattr(self, name))

    def _add(self, **facts):
        handle = next(self._handles)
        self.live[handle] = SimpleNamespace(**facts)
        return handle

    def _destroy(self, handle):
        made = self.live.pop(handle)
        for part in getattr(made, "parts", ()):
            del self.live[part]
        if getattr(made, "is_mapped", False) or getattr(made, "source", None) not in (None, *self.live):
            raise CUDAError("released in the wrong order")

    cuArrayDestroy = cuMipmappedArrayDestroy = cuTexObjectDestroy = cuSurfObjectDestroy = _destroy
    cuGraphicsUnregisterResource = _destroy

    def cuDeviceGetAttribute(self, key, device):
        return LIMITS.get(key.name.removeprefix("CU_DEVICE_ATTRIBUTE_MAXIMUM_")) or self._attribute(
            key, device
        )

    def cuDeviceGetTexture1DLinearMaxWidth(self, format, channels, device):
        return 2**28

    def cuArray3DCreate(self, description, level=0):
        own = driver.CUDA_ARRAY3D_DESCRIPTOR()
        memoryview(own)[:] = memoryview(description)
        for axis in "Width", "Height", "Depth":
            size = getattr(own, axis)
            setattr(own, axis, size and max(size >> level, 1))
        return self._add(description=own, data=bytearray())

    def cuArray3DGetDescriptor(self, handle):
        return self.live[handle].description

    def cuMipmappedArrayCreate(self, description, levels):
        return self._add(parts=[self.cuArray3DCreate(description, level) for level in range(levels)])

    def cuMipmappedArrayGetLevel(self, handle, level):
        return self.live[handle].parts[level]

    def cuMemcpy3DAsync(self, copy, stream):
        size = copy.WidthInBytes * copy.Height * copy.Depth
        if int(copy.dstArray):
            self.live[int(copy.dstArray)].data[:] = ctypes.string_at(
                copy.srcHost or int(copy.srcDevice), size
            )
        else:
            data = bytes(self.live[int(copy.srcArray)].data).ljust(size, b"\0")
            ctypes.memmove(copy.dstHost or int(copy.dstDevice), data, size)

    def cuTexObjectCreate(self, resource, sampling=None, view=None):
        is_array = resource.resType.name.endswith("ARRAY")
        return self._add(source=int(resource.res.array.hArray) if is_array else None, sampling=sampling)

    cuSurfObjectCreate = cuTexObjectCreate

    def cuTexObjectGetTextureDesc(self, handle):
        return self.live[handle].sampling

    def cuTensorMapEncodeTiled(self, **arguments):
        self.encoded = arguments
        made = driver.CUtensorMap()
        self.cuTensorMapReplaceAddress(made, arguments["globalAddress"])
        return made

    cuTensorMapEncodeIm2col = cuTensorMapEncodeIm2colWide = cuTensorMapEncodeTiled

    def cuTensorMapReplaceAddress(self, made, address):
        ctypes.c_uint64.from_address(made.getPtr()).value = address

    def cuGraphicsGLRegisterBuffer(self, name, flags):
        if name not in self.shared:
            raise CUDAError("CUDA_ERROR_INVALID_HANDLE")
        return self._add(shared=self.shared[name], is_mapped=False)

    def cuGraphicsGLRegisterImage(self, name, target, flags):
        return self.cuGraphicsGLRegisterBuffer(name, flags)

    def cuGraphicsMapResources(self, count, handles, stream, to=True):
        assert self.live[handles[0]].is_mapped != to
        self.live[handles[0]].is_mapped = to

    def cuGraphicsUnmapResources(self, count, handles, stream):
        self.cuGraphicsMapResources(count, handles, stream, to=False)

    def cuGraphicsResourceGetMappedPointer(self, handle):
        return self.live[handle].shared.handle, self.live[handle].shared.size

    def cuGraphicsSubResourceGetMappedArray(self, handle, layer, level):
        if layer or level:
            raise CUDAError("CUDA_ERROR_INVALID_VALUE")
        return self.live[handle].shared.handle


class FakeOpenGL:
    """Stands for opengl.OpenGL."""

    def __init__(self, fake, stream):
        self._shared, self._stream = fake.shared, stream

    def _name(self, memory, contents):
        memory.copy_from(contents, stream=self._stream)
        self._shared[len(self._shared) + 1] = memory
        return len(self._shared)

    def buffer(self, array):
        return self._name(self._stream.device.allocate(array.nbytes, stream=self._stream), array)

    def texture(self, rgba):
        options = {"shape": rgba.shape[1::-1], "format": "float32", "num_channels": 4}
        return self._name(
            self._stream.device.create_opaque_array({**options, "is_surface_load_store": True}), rgba
        )

    def read_buffer(self, name, like):
        return self._shared[name].copy_to(like.copy(), stream=self._stream)

    read_texture = read_buffer
