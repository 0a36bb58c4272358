"""What there is to find. Data only."""

MAJORS = (13, 12)  # newest first
OLDEST_DRIVER = {13: 580, 12: 525}

USUAL_FOLDERS = ("/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/usr/lib/cuda")

# How closely an entry is tied to the rest of the process.
DRIVER = 0  # comes with the driver, so only the system loader knows it
ANY_LINE = 1  # of the line in use if there is a copy, else of the other
LINE = 2  # of the line in use
COMPILER = 3  # of the line in use, and from NVRTC's toolkit if that has it


class Package:
    """`wheels` names it for each line. `roots` are its folders under site-packages, each with its line."""

    def __init__(
        self, wheels: dict[int, str], roots: dict[str, int | None], in_toolkit: bool, variable: str = ""
    ) -> None:
        self.wheels = wheels
        self.roots = roots
        self.in_toolkit = in_toolkit
        self.variable = variable  # an environment variable that names an installation of its own


class Entry:
    """`files` are the names that it may have, each with the line that the name implies."""

    def __init__(
        self,
        kind: str,
        name: str,
        package: Package,
        files: dict[str, int | None],
        folders: tuple[str, ...],
        tie: int = ANY_LINE,
        needs: str = "",
        system_folders: tuple[str, ...] = (),
    ) -> None:
        self.kind = kind
        self.name = name
        self.package = package
        self.files = files
        self.folders = folders  # under a toolkit, or under a wheel's root
        self.tie = tie
        self.needs = needs.split()  # libraries to load first; those that end in "?" are optional
        self.system_folders = system_folders


def _part(name: str, name_in_12: str = "") -> Package:
    """A part of the toolkit. The CUDA 13 wheels share one folder, and each CUDA 12 wheel has its own."""
    old = name_in_12 or name
    wheels = {13: f"nvidia-{name}", 12: f"nvidia-{old}-cu12"}
    return Package(wheels, {"nvidia/cu13": 13, f"nvidia/{old.replace('-', '_')}": 12}, True)


def _product(wheel: str, *roots: str, variable: str = "") -> Package:
    """Something released apart from the toolkit. "{}" stands for the line."""
    lines = {root.format(major): major if "{}" in root else None for root in roots for major in MAJORS}
    return Package({major: wheel.format(major) for major in MAJORS}, lines, False, variable)


_DRIVER = Package({}, {}, False)
_NO_WHEEL = Package({}, _part("cuda-nvcc").roots, True)
_RUNTIME = _part("cuda-runtime")
_NVRTC = _part("cuda-nvrtc")
_NVCC = _part("cuda-nvcc")
_NVVM = _part("nvvm", "cuda-nvcc")
_NVJITLINK = _part("nvjitlink")
_NVFATBIN = _part("nvfatbin")
_CUBLAS = _part("cublas")
_CUFFT = _part("cufft")
_CURAND = _part("curand")
_CUSOLVER = _part("cusolver")
_CUSPARSE = _part("cusparse")
_NPP = _part("npp")
_NVJPEG = _part("nvjpeg")
_CUFILE = _part("cufile")
_CUDLA = Package({13: "nvidia-cudla"}, {"nvidia/cu13": 13}, True)
_CUDNN = _product("nvidia-cudnn-cu{}", "nvidia/cudnn", variable="CUDNN_PATH")
_NCCL = _product("nvidia-nccl-cu{}", "nvidia/nccl", variable="NCCL_HOME")
_NVSHMEM = _product("nvidia-nvshmem-cu{}", "nvidia/nvshmem")
_CUSOLVERMP = _product("nvidia-cusolvermp-cu{}", "nvidia/cu{}")
_CUSPARSELT = _product("nvidia-cusparselt-cu{}", "nvidia/cu{}", "nvidia/cusparselt")
_MATHDX = _product("nvidia-libmathdx-cu{}", "nvidia/cu{}")
_CUTENSOR = _product("cutensor-cu{}", "cutensor")
_CUTLASS = _product("nvidia-cutlass", "cutlass_library/source")
_QUANTUM = {
    name: _product(name + "-cu{}", "cuquantum")
    for name in ("cudensitymat", "cupauliprop", "cutensornet", "custabilizer", "custatevec")
}

_LIB = ("lib64", "lib")
_BY_LINE = {".13": 13, ".12": 12}
_ONE_BEHIND = {".12": 13, ".11": 12}


def _library(
    name: str,
    package: Package,
    endings: dict[str, int] | tuple[str, ...] = _BY_LINE,
    needs: str = "",
    tie: int = ANY_LINE,
    folders: tuple[str, ...] = _LIB,
    stem: str = "",
) -> Entry:
    lines = endings if isinstance(endings, dict) else dict.fromkeys(endings)
    files = {f"lib{stem or name}.so{ending}": major for ending, major in lines.items()}
    return Entry("library", name, package, files, folders, tie, needs)


def _headers(
    name: str,
    package: Package,
    marker: str,
    tie: int = ANY_LINE,
    folders: tuple[str, ...] = ("include",),
    system: tuple[str, ...] = (),
) -> Entry:
    return Entry("headers", name, package, {marker: None}, folders, tie, system_folders=system)


def _by_name(*entries: Entry) -> dict[str, Entry]:
    return {entry.name.lower(): entry for entry in entries}


LIBRARIES = _by_name(
    _library("cudart", _RUNTIME, tie=LINE),
    _library("nvfatbin", _NVFATBIN, tie=COMPILER),
    _library("nvJitLink", _NVJITLINK, tie=COMPILER),
    _library("nvrtc", _NVRTC, tie=COMPILER),
    _library("nvvm", _NVVM, (".4", ""), tie=COMPILER, folders=("nvvm/lib64", *_LIB)),
    _library("cublas", _CUBLAS, needs="cublasLt"),
    _library("cublasLt", _CUBLAS),
    _library("cufft", _CUFFT, _ONE_BEHIND),
    _library("cufftw", _CUFFT, _ONE_BEHIND, "cufft"),
    _library("curand", _CURAND, (".11", ".10")),
    _library("cusolver", _CUSOLVER, _ONE_BEHIND, "nvJitLink cusparse cublasLt cublas"),
    _library("cusolverMg", _CUSOLVER, _ONE_BEHIND, "nvJitLink cublasLt cublas"),
    _library("cusparse", _CUSPARSE, (".12",), "nvJitLink"),
    _library("nppc", _NPP),
    *(
        _library(f"npp{part}", _NPP, needs="nppc")
        for part in ("ial", "icc", "idei", "if", "ig", "im", "ist", "isu", "itc", "s")
    ),
    _library("nvblas", _CUBLAS, needs="cublas cublasLt"),
    _library("nvjpeg", _NVJPEG),
    _library("cupti", _part("cuda-cupti"), folders=("extras/CUPTI/lib64", *_LIB)),
    _library("cudla", _CUDLA, (".1",), tie=LINE),
    _library("cufile", _CUFILE, (".0",), tie=LINE),
    _library(
        "cublasmp", _product("nvidia-cublasmp-cu{}", "nvidia/cublasmp/cu{}"), (".0",), "cublas cublasLt"
    ),
    _library("cufftMp", _product("nvidia-cufftmp-cu{}", "nvidia/cufftmp/cu{}"), _ONE_BEHIND, "nvshmem_host"),
    _library("cudnn", _CUDNN, (".9",), "cublasLt nvrtc?"),
    _library("cusolverMp", _CUSOLVERMP, (".0",), "cublas cudart cusolver nccl"),
    _library("mathdx", _MATHDX, (".0",), "nvrtc"),
    _library("cudss", _product("nvidia-cudss-cu{}", "nvidia/cu{}"), (".1", ".0"), "cublas cublasLt nvrtc?"),
    _library("cusparseLt", _CUSPARSELT, (".0",)),
    _library("cutensor", _CUTENSOR, (".2",), "cublasLt"),
    _library("cutensorMg", _CUTENSOR, (".2",), "cutensor cublasLt"),
    _library("cutensorMp", _CUTENSOR, (".2",), "cutensor cublasLt cudart nccl"),
    _library(
        "cudensitymat",
        _QUANTUM["cudensitymat"],
        (".0",),
        "cutensornet cutensor cusolver cublasLt cublas curand cusparse nvJitLink",
    ),
    _library("cupauliprop", _QUANTUM["cupauliprop"], (".0",)),
    _library("cutensornet", _QUANTUM["cutensornet"], (".2",), "cutensor cublas cusolver"),
    _library("custabilizer", _QUANTUM["custabilizer"], (".0",)),
    _library("custatevec", _QUANTUM["custatevec"], (".1",), "cublas cublasLt"),
    _library("nccl", _NCCL, (".2",), folders=(*_LIB, "build/lib")),
    _library("nvpl_fftw", _product("nvpl-fft", "nvpl"), (".0",)),
    _library("nvshmem_host", _NVSHMEM, (".3",)),
    _library("cuda", _DRIVER, (".1",), tie=DRIVER),
    _library("nvcudla", _DRIVER, ("",), tie=DRIVER),
    _library("nvml", _DRIVER, (".1",), tie=DRIVER, stem="nvidia-ml"),
)

# cuFFTMp exports cuFFT's names, and must call its own.
PREFER_OWN_SYMBOLS = ("cufftMp",)

_SYSTEM_INCLUDE = ("/usr/include", "/usr/local/include")

HEADERS = _by_name(
    _headers("cccl", _part("cuda-cccl"), "cuda/std/version", COMPILER, ("include/cccl", "include")),
    _headers("cublas", _CUBLAS, "cublas.h"),
    _headers("cudart", _RUNTIME, "cuda_runtime.h", COMPILER),
    _headers("cufft", _CUFFT, "cufft.h"),
    _headers("curand", _CURAND, "curand.h"),
    _headers("cusolver", _CUSOLVER, "cusolverDn.h"),
    _headers("cusparse", _CUSPARSE, "cusparse.h"),
    _headers("npp", _NPP, "npp.h"),
    _headers("profiler", _part("cuda-profiler-api"), "cuda_profiler_api.h"),
    Entry(
        "headers",
        "nvcc",
        _part("cuda-crt", "cuda-nvcc"),
        {"fatbinary_section.h": None, "crt/host_config.h": None},  # CUDA 13 has a wheel with crt/ alone
        ("include",),
        COMPILER,
    ),
    _headers("nvfatbin", _NVFATBIN, "nvFatbin.h", COMPILER),
    _headers("nvjitlink", _NVJITLINK, "nvJitLink.h", COMPILER),
    _headers("nvjpeg", _NVJPEG, "nvjpeg.h"),
    _headers("nvrtc", _NVRTC, "nvrtc.h", COMPILER),
    _headers("nvvm", _NVVM, "nvvm.h", COMPILER, ("nvvm/include", "include")),
    _headers("cufile", _CUFILE, "cufile.h", LINE),
    _headers("cudla", _CUDLA, "cudla.h", LINE),
    _headers("cudnn", _CUDNN, "cudnn.h", system=("/usr/include/{machine}-linux-gnu", *_SYSTEM_INCLUDE)),
    _headers("cusolverMp", _CUSOLVERMP, "cusolverMp.h"),
    _headers("cusparseLt", _CUSPARSELT, "cusparseLt.h"),
    _headers("cute", _CUTLASS, "cute/tensor.hpp"),
    _headers("cutlass", _CUTLASS, "cutlass/cutlass.h"),
    _headers("cutensor", _CUTENSOR, "cutensor.h"),
    *(_headers(name, package, f"{name}.h") for name, package in _QUANTUM.items()),
    _headers("mathdx", _MATHDX, "libmathdx.h"),
    _headers("nccl", _NCCL, "nccl.h", folders=("include", "build/include"), system=_SYSTEM_INCLUDE),
    _headers("nvshmem", _NVSHMEM, "nvshmem.h", system=("/usr/include/nvshmem_*",)),
)

STATIC_LIBRARIES = _by_name(
    Entry("static library", "cudadevrt", _RUNTIME, {"libcudadevrt.a": None}, _LIB, COMPILER),
    Entry("static library", "cudart_static", _RUNTIME, {"libcudart_static.a": None}, _LIB, COMPILER),
    Entry("static library", "cufft_static", Package({}, {}, True), {"libcufft_static.a": None}, _LIB),
)

BITCODE_LIBRARIES = _by_name(
    Entry("bitcode library", "device", _NVVM, {"libdevice.10.bc": None}, ("nvvm/libdevice",), COMPILER),
    Entry("bitcode library", "nccl_device", _NCCL, {"libnccl_device.bc": None}, (*_LIB, "build/lib")),
    Entry("bitcode library", "nvshmem_device", _NVSHMEM, {"libnvshmem_device.bc": None}, _LIB),
)

_NSIGHT_SYSTEMS = Package({}, {"nvidia/nsight_systems": None}, False)
_NSIGHT_COMPUTE = Package({}, {"nvidia/nsight_compute": None}, False)

TOOLS = {
    name: Entry("tool", name, package, {name: None}, ("bin",))
    for name, package in {
        "nvcc": _NVCC,
        "ptxas": _NVCC,
        "nvdisasm": _part("cuda-nvdisasm", "cuda-nvcc"),
        "cuobjdump": _part("cuda-cuobjdump", "cuda-nvcc"),
        "nvprune": _NO_WHEEL,
        "fatbinary": _NVCC,
        "bin2c": _NVCC,
        "nvlink": _NVCC,
        "cuda-gdb": _NO_WHEEL,
        "cuda-gdbserver": _NO_WHEEL,
        "compute-sanitizer": _part("cuda-sanitizer-api", "cuda-nvcc"),
        "nvprof": _NO_WHEEL,
        "nsys": _NSIGHT_SYSTEMS,
        "nsight-sys": _NSIGHT_SYSTEMS,
        "ncu": _NSIGHT_COMPUTE,
        "nsight-compute": _NSIGHT_COMPUTE,
    }.items()
}
