"""What the `cuda.*` names are once Cupola stands in. This process keeps upstream, so each runs in a child."""

import pickle
import sys

import cuda.bindings
import cuda.core
import cuda.pathfinder
import pytest
from dropin.running import python
from support import LINE_12

from cupola import dropin
from cupola.bindings import driver
from cupola.core import ObjectCode
from cupola.pathfinder import DynamicLibNotFoundError


def standing_in(code, *arguments, **options):
    start = "import cupola.dropin, textwrap; cupola.dropin.install(); cupola.dropin.install()"
    return python("-W", "error", "-c", f"{start}; exec(textwrap.dedent({code!r}))", *arguments, **options)


def test_the_modules_are_the_very_objects_and_stay_as_they_were():
    code = """
        import importlib, importlib.metadata, importlib.util, sys
        assert importlib.util.find_spec("cuda.core").origin.endswith("cupola/core/__init__.py")
        assert "cupola.core" not in sys.modules
        import cuda.core
        assert cuda.core.Device is cupola.core.Device and cuda.bindings.driver is cupola.bindings.driver
        for name in "core core.utils bindings bindings.nvrtc bindings.utils pathfinder".split():
            module = importlib.import_module(f"cuda.{name}")
            assert module is sys.modules[f"cupola.{name}"] and module.__spec__.name == f"cupola.{name}"
        assert importlib.util.find_spec("cuda.bindings.nothing") is None
        assert importlib.util.find_spec("cuda.core.cu13") is None  # upstream's, which must not leak in
        for name in ("bindings", "core", "pathfinder"):
            print(getattr(cuda, name).__version__, importlib.metadata.version(f"cuda-{name}"))
    """
    versions = [f"{module.__version__} " * 2 for module in (cuda.bindings, cuda.core, cuda.pathfinder)]
    assert standing_in(code, CUPOLA_CUDA=13).stdout.split() == "".join(versions).split()


def test_a_lazy_import_as_in_pythons_manual_works():
    code = """
        import importlib.util, sys
        spec = importlib.util.find_spec("cuda.bindings")
        spec.loader = importlib.util.LazyLoader(spec.loader)
        lazy = sys.modules["cuda.bindings"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(lazy)
        assert lazy.driver is cupola.bindings.driver
        import cuda.bindings.nvrtc as nvrtc
        assert nvrtc is cupola.bindings.nvrtc
    """
    standing_in(code)


def test_installing_after_upstream_was_imported_fails_and_changes_nothing():
    before = list(sys.meta_path)
    with pytest.raises(RuntimeError, match=r"cuda\.bindings, which was already imported from .*cupola run"):
        dropin.install()
    assert sys.meta_path == before and not dropin.is_installed()


@pytest.mark.usefixtures("line_12")
def test_it_follows_the_pth_file_of_upstream_12_and_wins_over_its_old_modules():
    code = """
        import site, sys
        site.addsitedir(sys.argv[1])
        assert "cuda" in sys.modules
        import cupola.dropin
        cupola.dropin.install()
        from cuda import cuda, bindings
        assert cuda is bindings.driver is cupola.bindings.driver and bindings.__version__ == "12.9.11"
    """
    python("-c", code, LINE_12, CUPOLA_CUDA=12)


def test_removed_modules_work_and_warn_at_the_line_that_imports_them():
    code = """
        import importlib, warnings
        with warnings.catch_warnings(record=True, action="always") as caught:
            from cuda import cuda, cudart
            nvrtc = importlib.import_module("cuda.nvrtc")
            import cuda.ccudart as ccudart
            from cuda.core import experimental
            from cuda.core.experimental import Device, GraphBuilder
            from cuda.core.experimental.utils import StridedMemoryView
            from cuda.core.experimental._utils.cuda_utils import CUDAError
        from cupola import bindings, core
        assert (cuda, cudart, nvrtc, ccudart) == (bindings.driver, bindings.runtime, bindings.nvrtc, bindings.cyruntime)
        assert (Device, GraphBuilder, CUDAError) == (core.Device, core.graph.GraphBuilder, core.CUDAError)
        assert StridedMemoryView is core.utils.StridedMemoryView and not hasattr(experimental, "Nothing")
        for warning in caught:
            print(warning.category.__name__, warning.filename, warning.lineno, str(warning.message).split()[0])
    """
    lines = {"cuda": 4, "cudart": 4, "nvrtc": 5, "ccudart": 6, "core.experimental": 7}
    assert standing_in(code).stdout.splitlines() == [
        f"DeprecationWarning <string> {line} cuda.{name}" for name, line in lines.items()
    ]


def test_the_private_names_that_clients_use_are_there():
    code = """
        import pytest, cuda.core._dlpack
        from cuda.bindings import _internal, driver, nvrtc
        from cuda.bindings._internal import _fast_enum, nvjitlink, nvvm
        from cuda.bindings._internal.utils import NotSupportedError
        from cuda.core._memoryview import StridedMemoryView
        from cuda.core._utils.cuda_utils import CUDAError, NVRTCError, handle_return

        assert isinstance(driver.CUresult(1), _fast_enum.FastEnum) and type(driver.CUresult) is _fast_enum.FastEnumMetaclass
        assert nvjitlink._inspect_function_pointer("__nvJitLinkVersion") and nvvm._inspect_function_pointer("__nvvmVersion")
        assert StridedMemoryView is cuda.core.utils.StridedMemoryView and issubclass(NotSupportedError, RuntimeError)

        ok = driver.CUresult(0)
        assert [handle_return(result) for result in [(ok,), (ok, 1), (ok, 1, 2)]] == [None, 1, (1, 2)]
        pytest.raises(CUDAError, handle_return, (driver.CUresult(1), None)).match("CUDA_ERROR_INVALID_VALUE")
        pytest.raises(RuntimeError, handle_return, (0, 1)).match("expected a status")
        program = handle_return(nvrtc.nvrtcCreateProgram(b"not_a_type x;", b"x.cu", 0, [], []))
        with pytest.raises(NVRTCError, match="not_a_type"):
            handle_return(nvrtc.nvrtcCompileProgram(program, 0, []), program)
    """
    standing_in(code)


def test_clients_know_classes_by_their_module_and_pickles_still_travel_both_ways(tmp_path):
    """Upstream's own pickle of an ObjectCode is what a cache of Numba's may hold."""
    ours = [driver.CUstream(5), DynamicLibNotFoundError("none"), driver.CUstream]
    codes = [cls.from_ptx(b".version 8.0", name="k") for cls in (ObjectCode, cuda.core.ObjectCode)]
    (tmp_path / "in").write_bytes(pickle.dumps([*ours, *codes]))
    code = """
        import pathlib, pickle, sys, cuda.core
        folder = pathlib.Path(sys.argv[1])
        stream, error, *_ = loaded = pickle.loads((folder / "in").read_bytes())
        assert type(stream).__module__.startswith("cuda.bindings") and not type(stream).__module__.startswith("x")
        assert type(error).__module__.startswith("cuda.pathfinder")
        for protocol in (2, 5):
            (folder / str(protocol)).write_bytes(pickle.dumps(loaded, protocol))
    """
    standing_in(code, tmp_path)
    for protocol in "25":
        stream, error, cls, *codes = pickle.loads((tmp_path / protocol).read_bytes())
        assert (stream, type(error), error.args, cls) == (
            ours[0],
            DynamicLibNotFoundError,
            ("none",),
            ours[2],
        )
        assert [(type(code), code.code, code.name) for code in codes] == [
            (ObjectCode, b".version 8.0", "k")
        ] * 2
