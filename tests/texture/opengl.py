"""Just enough OpenGL, with no window, to have buffers and textures to share with CUDA."""

import ctypes
from contextlib import contextmanager
from ctypes import POINTER, byref, c_int, c_ssize_t, c_uint, c_void_p

import numpy as np
import pytest

TEXTURE_2D, TEXTURE_2D_ARRAY, RENDERBUFFER = 0x0DE1, 0x8C1A, 0x8D41
_RGBA, _RGBA32F, _FLOAT, _DYNAMIC_DRAW = 0x1908, 0x8814, 0x1406, 0x88E8
_PLATFORM_DEVICE, _OPENGL_API, _CUDA_DEVICE = 0x313F, 0x30A2, 0x323A


class OpenGL:
    def __init__(self, library):
        self.gl = library

    def buffer(self, array):
        name = c_uint()
        self.gl.glCreateBuffers(1, byref(name))
        self.gl.glNamedBufferData(name, c_ssize_t(array.nbytes), c_void_p(array.ctypes.data), _DYNAMIC_DRAW)
        return name.value

    def read_buffer(self, name, like):
        found = np.empty_like(like)
        self.gl.glGetNamedBufferSubData(
            name, c_ssize_t(0), c_ssize_t(found.nbytes), c_void_p(found.ctypes.data)
        )
        return found

    def texture(self, rgba):
        """From float32 of the shape (height, width, 4)."""
        name, (height, width, _) = c_uint(), rgba.shape
        self.gl.glCreateTextures(TEXTURE_2D, 1, byref(name))
        self.gl.glTextureStorage2D(name, 1, _RGBA32F, width, height)
        self.gl.glTextureSubImage2D(name, 0, 0, 0, width, height, _RGBA, _FLOAT, c_void_p(rgba.ctypes.data))
        return name.value

    def layers(self, width, height, count, levels):
        name = c_uint()
        self.gl.glCreateTextures(TEXTURE_2D_ARRAY, 1, byref(name))
        self.gl.glTextureStorage3D(name, levels, _RGBA32F, width, height, count)
        return name.value

    def renderbuffer(self, width, height):
        name = c_uint()
        self.gl.glCreateRenderbuffers(1, byref(name))
        self.gl.glNamedRenderbufferStorage(name, _RGBA32F, width, height)
        return name.value

    def read_texture(self, name, like, level=0):
        found = np.empty_like(like)
        self.gl.glGetTextureImage(name, level, _RGBA, _FLOAT, found.nbytes, c_void_p(found.ctypes.data))
        return found


@contextmanager
def current(device_id):
    """An OpenGL context on that CUDA device, current on this thread. Skips the test if there can be none."""
    try:
        egl, gl = ctypes.CDLL("libEGL.so.1"), ctypes.CDLL("libOpenGL.so.0")
    except OSError as error:
        pytest.skip(f"needs EGL: {error}")
    egl.eglGetProcAddress.restype = egl.eglCreateContext.restype = c_void_p

    def extension(name, *types):
        return ctypes.CFUNCTYPE(*types)(egl.eglGetProcAddress(name) or pytest.skip(f"EGL has no {name}"))

    devices, count, ordinal = (c_void_p * 32)(), c_int(), c_ssize_t()
    extension(b"eglQueryDevicesEXT", c_uint, c_int, c_void_p, POINTER(c_int))(32, devices, count)
    query = extension(b"eglQueryDeviceAttribEXT", c_uint, c_void_p, c_int, POINTER(c_ssize_t))
    ours = [
        d for d in devices[: count.value] if query(d, _CUDA_DEVICE, ordinal) and ordinal.value == device_id
    ]
    if not ours:
        pytest.skip("EGL does not know this GPU")
    open_display = extension(b"eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
    display = c_void_p(open_display(_PLATFORM_DEVICE, ours[0], None))
    assert egl.eglInitialize(display, None, None) and egl.eglBindAPI(_OPENGL_API)
    context = c_void_p(egl.eglCreateContext(display, None, None, None))
    assert context and egl.eglMakeCurrent(display, None, None, context)
    try:
        yield OpenGL(gl)
    finally:
        egl.eglMakeCurrent(display, None, None, None)
        egl.eglDestroyContext(display, context)
