/* The VDPAU types that CUDA's interop headers use. */
#pragma once
#include <stdint.h>
typedef uint32_t VdpDevice;
typedef uint32_t VdpOutputSurface;
typedef uint32_t VdpVideoSurface;
typedef int VdpGetProcAddress(VdpDevice, uint32_t, void **);
