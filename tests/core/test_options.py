"""Every option, with True, False, None, a tuple and a Path. Upstream gives the spelling of each flag."""

import dataclasses
import pathlib

import pytest

from cupola.bindings.checked import nvrtc
from cupola.core import CUDAError, LinkerOptions, Program, ProgramOptions

upstream = pytest.importorskip("cuda.core")
pytestmark = pytest.mark.filterwarnings("ignore:.*numba_debug:DeprecationWarning")

PATH = pathlib.Path("my héaders/{a}.h")
TAKE_PATHS = {"include_path", "pre_include", "time", "fdevice_time_trace", "create_pch", "use_pch", "pch_dir"}
OPTIONS = [
    pytest.param(cls, field.name, str(field.type), id=f"{cls.__name__}.{field.name}")
    for cls in (ProgramOptions, LinkerOptions)
    for field in dataclasses.fields(getattr(upstream, cls.__name__))[2:]
    if field.name != "extra_sources"
]


def flags(cls, backend="nvrtc", **options):
    made = cls(arch="sm_90", **options).as_bytes("nvjitlink" if "Linker" in cls.__name__ else backend)
    return [
        b"--use-bundled-headers" if b"-bundled" in flag else flag for flag in made[1:]
    ]  # each has its folder


@pytest.mark.parametrize("cls", [ProgramOptions, LinkerOptions])
def test_the_options_have_upstreams_names_order_and_defaults(cls):
    ours, theirs = (dataclasses.fields(each) for each in (cls, getattr(upstream, cls.__name__)))
    assert [(f.name, f.default) for f in ours] == [(f.name, f.default) for f in theirs]


@pytest.mark.parametrize(("cls", "name", "annotation"), OPTIONS)
def test_each_kind_of_value_does_what_it_says(cls, name, annotation):
    def ours(value):
        return flags(cls, **{name: value})

    def theirs(value):
        return flags(getattr(upstream, cls.__name__), **{name: value})

    def refuses(value):
        with pytest.raises(TypeError, match=f"option {name} is .*, but it takes"):
            ours(value)

    if name == "use_bundled_headers" and nvrtc.nvrtcVersion() < (13, 3):
        pytest.skip("upstream refuses it before NVRTC 13.3")
    assert ours(None) == []
    if "bool" in annotation:
        assert ours(True) == ours(1) == theirs(True)
        # Upstream turns two switches on when they are False.
        assert ours(False) == ([] if theirs(False) == theirs(True) else theirs(False))
        for value in ((True,), PATH, "false") if ours(True) else ():
            refuses(value)
        return
    one, other = (3, 4) if "int" in annotation else ("a", "b")
    assert ours(one) == theirs(one) != [] and ours(False) == []
    refuses(True)
    refuses(2.5)
    if name == "define_macro":
        assert ours((one, other)) == ours({one: other}) == theirs("a=b")
    elif "list" in annotation:
        assert ours((one, other)) == ours(iter([one, other])) == theirs(one) + theirs(other)
        assert ours((one,)) == theirs(one) and ours(()) == []
    else:
        refuses((one, other))
    if cls is ProgramOptions and name in TAKE_PATHS:
        assert ours(PATH) == theirs(str(PATH))
    else:
        refuses(PATH)


@pytest.mark.parametrize(("cls", "name", "annotation"), [each for each in OPTIONS if "Program" in each.id])
def test_nvvm_takes_or_refuses_each_option_as_upstream_does(cls, name, annotation):
    if name == "use_bundled_headers" and nvrtc.nvrtcVersion() < (13, 3):
        pytest.skip("upstream refuses it before NVRTC 13.3")
    given = {name: True if "bool" in annotation else 3 if "int" in annotation else "a"}
    try:
        expected = flags(upstream.ProgramOptions, "nvvm", **given)
    except upstream.CUDAError:
        with pytest.raises(CUDAError, match=f"NVVM has no option {name}"):
            flags(cls, "nvvm", **given)
    else:
        assert flags(cls, "nvvm", **given) == expected


@pytest.mark.parametrize("cls", [ProgramOptions, LinkerOptions])
def test_an_architecture_can_be_spelled_in_any_usual_way(cls):
    backend = "nvrtc" if cls is ProgramOptions else "nvjitlink"
    for arch in 90, "90", "9.0", 9.0, "SM_90", " sm90 ":
        assert cls(arch=arch).as_bytes(backend) == [b"-arch=sm_90"]
    for arch in True, False, (9, 0), PATH, "hopper":
        with pytest.raises(ValueError, match="should look like 'sm_90'"):
            cls(arch=arch).as_bytes(backend)


def test_a_name_is_text_or_a_path():
    for name, expected in (None, "default_program"), (False, "default_program"), (PATH, str(PATH)):
        assert repr(Program("", "c++", {"name": name})) == f"<Program name={expected!r}>"
    for name in True, ("a",):
        with pytest.raises(TypeError, match="option name"):
            Program("", "c++", {"name": name})


def test_extra_sources_are_pairs_for_nvvm_alone():
    for value in None, False, (), (("a", "b"),), [["a", b"b"]]:
        assert ProgramOptions(extra_sources=value).extra_sources == value
    for value in True, PATH, "a", ("a", "b"), [(1, "a")], [("a", PATH)]:
        with pytest.raises(TypeError, match="extra_sources takes"):
            ProgramOptions(extra_sources=value)
    with pytest.raises(ValueError, match="'a' in extra_sources is empty"):
        ProgramOptions(extra_sources=[("a", "")])
    with pytest.raises(ValueError, match="is for NVVM IR"):
        Program("", "c++", {"extra_sources": [("a", "b")]})


def test_a_generator_serves_more_than_one_compile():
    options = ProgramOptions(arch=90, define_macro=(f"M{i}" for i in range(2)))
    assert (
        options.as_bytes("nvrtc")[1:]
        == options.as_bytes("nvrtc")[1:]
        == [b"--define-macro=M0", b"--define-macro=M1"]
    )
