import random
import re
import shutil
import subprocess

import pytest

from cupola.core import Program
from cupola.core._compile import ptx
from cupola.core._compile.mangling import MAX_DEPTH, demangle

SOURCE = """
namespace a { struct S {}; template <class T, int N> struct V {}; namespace b { enum E { X }; } }
namespace std { struct thing {}; }
__global__ void builtins(bool, char, signed char, unsigned char, short, unsigned short, int, unsigned, long,
                         unsigned long, long long, unsigned long long, float, double, char16_t) {}
__global__ void none() {}
__global__ void repeats(const float *, float *, const float *, float **, float *const *, volatile int *) {}
__global__ void names(a::S, a::S *, const a::V<a::S, -2> *, a::V<int *, 3>, a::b::E, std::thing, float4 *) {}
__global__ void odd(float (*)[4], int (*)(float, char *), const double (*)[2][3]) {}
namespace a { __global__ void nested(S, b::E *, S *, V<S, 1>) {} }
template <class T, bool B, class U> __global__ void templated(const T *, U, T *, a::V<T, 2>, U) {}
template <class... Ts> __global__ void pack(int, const Ts *...) {}
template __global__ void templated<a::S, true, float *>(const a::S *, float *, a::S *, a::V<a::S, 2>, float *);
template __global__ void pack<float, a::S>(int, const float *, const a::S *);
"""


@pytest.fixture(scope="module")
def symbols():
    return list(ptx.entries(Program(SOURCE, "c++", {"arch": "compute_80"}).compile("ptx").code))


def words(text):
    """Ignores spacing, and which side of a name its qualifiers are on."""
    qualifiers = re.findall(r"const|volatile", text)
    return re.sub(r"const|volatile|\s", "", text), qualifiers


@pytest.mark.skipif(not shutil.which("c++filt"), reason="needs binutils")
def test_symbols_read_as_they_do_for_binutils(symbols):
    assert len(symbols) == 8
    for symbol in symbols:
        function = demangle(symbol)
        expected = subprocess.check_output(["c++filt", symbol], text=True).removeprefix("void ")
        assert words(f"{function.name}({', '.join(p.spelling for p in function.parameters)})") == words(
            expected
        )


def test_qualifiers_stay_on_their_side_of_the_star():
    assert [p.spelling for p in demangle("_Z1kPKfPKPf").parameters] == ["const float *", "float *const *"]


def test_damaged_symbols_never_raise(symbols):
    rng, read = random.Random(0), 0
    for _ in range(20000):
        letters = list(rng.choice(symbols))
        letters[rng.randrange(len(letters))] = rng.choice(["", *"PKNIESTJLFA_019é"])
        read += demangle("".join(letters[: rng.randrange(2 * len(letters))])) is not None
    assert 0 < read < 20000


def test_deep_and_explosive_symbols_are_given_up():
    assert demangle("_Z1k" + "P" * (MAX_DEPTH + 1) + "f") is None
    doubling = "".join(f"S_IS{i}_S{i}_E" for i in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    assert demangle("_Z1k1AIiE" + doubling) is None


@pytest.mark.parametrize(
    "before",
    [
        "",
        "// .entry a()\n",
        "/*\n.entry a()\n*/",
        '.file 1 ".entry a()"\n',
        '.file 1 "/*"\n',
        ".global .u8 x;\n" * 9,
    ],
)
def test_only_real_entries_of_ptx_count(before):
    text = f"{before}.visible .entry k(.param .f32 x, // , .param .u8 y\n.param .u64 z) {{}} // .entry b()"
    assert ptx.entries(text.encode()) == {"k": ("f32", "u64")}
