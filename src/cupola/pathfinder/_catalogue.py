"""What there is to find. Data only."""

MAJORS = (13, 12)  # newest first

DRIVER = "libcuda.so.1"

# name -> (file name, the folder of its CUDA 12 wheel). The CUDA 13 wheels all share nvidia/cu13.
LIBRARIES = {
    "cudart": ("libcudart.so.{major}", "cuda_runtime"),
    "nvrtc": ("libnvrtc.so.{major}", "cuda_nvrtc"),
    "nvjitlink": ("libnvJitLink.so.{major}", "nvjitlink"),
    "nvfatbin": ("libnvfatbin.so.{major}", "nvfatbin"),
    "nvvm": ("libnvvm.so.4", "cuda_nvcc"),
    "cufile": ("libcufile.so.0", "cufile"),
    "cudla": ("libcudla.so.1", "cudla"),
}

DRIVER_LIBRARIES = {"cuda": DRIVER, "nvml": "libnvidia-ml.so.1"}

# name -> (a header that marks the folder, the folder of its CUDA 12 wheel, where to look under include/)
HEADERS = {
    "cccl": ("cuda/std/version", "cuda_cccl", ("cccl", "")),
    "cudart": ("cuda_runtime.h", "cuda_runtime", ("",)),
    "nvcc": ("crt/host_config.h", "cuda_nvcc", ("",)),
    "nvrtc": ("nvrtc.h", "cuda_nvrtc", ("",)),
}

TOOLKIT_FOLDERS = ("/usr/local/cuda", "/usr/local/cuda-{major}", "/opt/cuda")
