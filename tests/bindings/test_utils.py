"""bindings.utils, with upstream as the oracle."""

import itertools

import pytest
from support import run_python

from cupola.bindings import driver, runtime, utils
from cupola.core import Program


@pytest.fixture
def upstream():
    found = pytest.importorskip("cuda.bindings.utils")
    if not hasattr(found, "envvar_bool"):
        pytest.skip("upstream is older than the version that we match")
    return found


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except ValueError:
        return ValueError


def test_each_ptx_version_needs_the_release_that_upstream_says(upstream):
    for version in map("{0[0]}.{0[1]}".format, itertools.product(range(12), repeat=2)):
        ours, theirs = (
            outcome(m.get_minimal_required_cuda_ver_from_ptx_ver, version) for m in (utils, upstream)
        )
        assert ours == theirs, version


def test_the_ptx_that_nvrtc_makes_needs_no_newer_cuda_than_the_headers():
    ptx = Program("__global__ void k() {}", "c++", {"arch": "compute_80"}).compile("ptx").code
    assert (
        12000
        <= utils.get_minimal_required_cuda_ver_from_ptx_ver(utils.get_ptx_ver(ptx))
        <= driver.CUDA_VERSION
    )


def test_a_version_in_a_comment_does_not_count():
    assert utils.get_ptx_ver("// .version 1.0\n/* .version\n2.0 */ .version\t8.8\n.target sm_80") == "8.8"
    with pytest.raises(ValueError, match=r"\.version"):
        utils.get_ptx_ver("// .version 1.0")


@pytest.mark.parametrize(
    "text", ["", " ", "0", "-0", "00", "1", " 2 ", "TRUE", "Off", "no", "false", "yes", "typo"]
)
def test_a_switch_reads_as_it_does_upstream(upstream, monkeypatch, text):
    monkeypatch.setenv("A_SWITCH", text)
    for default in False, True:
        assert utils.envvar_bool("A_SWITCH", default) is upstream.envvar_bool("A_SWITCH", default)


def test_the_native_handle_is_the_handles_value():
    assert utils.get_cuda_native_handle(driver.CUcontext(8)) == 8
    assert utils.get_cuda_native_handle(runtime.cudaArray_t(2**63)) == 2**63
    for wrong in 8, None, driver.CUuuid():
        with pytest.raises(TypeError, match="Unknown type"):
            utils.get_cuda_native_handle(wrong)


def test_nvvm_is_asked_about_options():
    assert utils.check_nvvm_compiler_options([])
    assert utils.check_nvvm_compiler_options(["-arch=compute_80", "-g", "-opt=0"])
    assert not utils.check_nvvm_compiler_options(["-no-such-option"])
    with pytest.raises(TypeError, match="list of options"):
        utils.check_nvvm_compiler_options("-g")


@pytest.mark.parametrize(
    ("version", "off", "warnings"), [(12080, None, 1), (12080, "1", 0), (12080, "0", 1), (13000, None, 0)]
)
def test_an_old_driver_is_warned_of_once(version, off, warnings):
    code = f"""
        import warnings
        from cupola.bindings import utils
        from cupola.bindings.checked import driver
        driver.cuDriverGetVersion = lambda: {version}
        warnings.simplefilter("always")
        utils.warn_if_cuda_major_version_mismatch()
        utils.warn_if_cuda_major_version_mismatch()
    """
    done = run_python(code, check=False, CUPOLA_CUDA=13, CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING=off)
    assert (done.returncode, done.stderr.count("only supports up to CUDA 12")) == (0, warnings)
