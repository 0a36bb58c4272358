"""PTX that is broken, or that needs something the executor lacks."""

import random
import re

import numpy as np
import pytest
from corpus import CASES
from corpus.compiler import compile_ptx
from corpus.runner import launch

from cupola.cpu._ptx import Memory, PTXError, UnsupportedError, limits, load

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
REGISTERS = ".reg .b32 %r<4>; .reg .b64 %rd<4>; .reg .f32 %f<4>; .reg .pred %p<2>;"


def entry(body, name="k"):
    """After HEADER, `body` starts on line 5."""
    return f".entry {name}() {{ {REGISTERS}\n{body}\nret; }}\n"


def prepare(text):
    for kernel in load(text, Memory()).kernels.values():
        kernel.prepare()


@pytest.fixture(scope="module")
def samples():
    """Small modules of real compiler output: one kernel each, with all variables and device functions."""
    found = []
    for source in dict.fromkeys(case.source for case in CASES if "#include" not in case.source):
        options = next(case.options for case in CASES if case.source == source)
        head, *kernels = compile_ptx(source, options).split(".visible .entry")
        found += [f"{head}.visible .entry{kernel}" for kernel in kernels if len(head + kernel) < 8000]
    return found


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("frobnicate.b32 %r1, %r2;", "instruction frobnicate"),
        ("tex.1d.v4.f32.s32 {%f0, %f1, %f2, %f3}, [%rd1, {%r1}];", "instruction tex"),
        ("add.s32.sideways %r1, %r2, %r3;", "modifier .sideways"),
        ("add.rn.rz.f32 %f1, %f2, %f3;", "modifier .rz"),
        ("barrier.cluster.arrive;", "clusters"),
        ("ld.shared::cluster.u32 %r1, [%rd1];", "modifier .shared::cluster"),
        ("mul.lo.s128 %r1, %r2, %r3;", "mul.lo.s128"),
        ("mov.u32 %r1, %pm0;", "%pm0"),
        ("bra END; frobnicate; END:", "frobnicate"),
    ],
)
def test_what_is_lacking_is_refused_by_name_and_line(line, named):
    with pytest.raises(UnsupportedError, match=f"line 5: .*{re.escape(named)}"):
        prepare(HEADER + entry(line))


def test_only_the_kernel_that_reaches_it_is_refused():
    memory = Memory()
    text = HEADER + ".func f() { frobnicate; }\n" + entry("call f;", "bad")
    text += ".entry good(.param .u64 p) { .reg .b64 a; ld.param.u64 a, [p]; st.global.u32 [a], 7; }"
    kernels = load(text, memory).kernels
    for _ in range(2):
        with pytest.raises(UnsupportedError, match=r"line 4: frobnicate.*kernel bad"):
            launch(kernels["bad"], memory, [])
    assert launch(kernels["good"], memory, [np.zeros(1, np.int32)])[0] == 7


def test_function_from_another_module_is_refused_by_name():
    with pytest.raises(UnsupportedError, match="calls to elsewhere"):
        prepare(HEADER + ".extern .func elsewhere();\n" + entry("call elsewhere;"))


def test_cluster_launch_is_refused():
    with pytest.raises(UnsupportedError, match="reqnctapercluster"):
        prepare(HEADER + ".entry k() .reqnctapercluster 2, 1, 1 { ret; }")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("add.s32 %r1, %r2;", "too few operands"),
        ("add.s32 %r1, %r2, %r3, %r0;", "too many operands"),
        ("add.s32 %r1, %r2, %r4;", "%r4 is not declared"),
        ("add.s32 %r1, %r2, %rd1;", "%rd1 is a .b64 register"),
        ("add.s32 5, %r2, %r3;", "destination must be a register"),
        ("add.s32 %r1, %r2, 1.5;", "float literal"),
        ("@%r1 ret;", "cannot be a .pred"),
        ("bra NOWHERE;", "label NOWHERE is not defined"),
        ("A: A:", "already defined"),
        ("add.s32 %r1 %r2;", "expected ';'"),
        ("ld.global.v2.u32 %r1, [%rd1];", "expected 2 elements"),
    ],
)
def test_mistake_is_explained_with_its_line(line, problem):
    with pytest.raises(PTXError, match=f"line 5: .*{re.escape(problem)}"):
        prepare(HEADER + entry(line))


def _nested_loops(depth):
    heads = "".join(f"L{i}: add.s32 %r1, %r1, 1; " for i in range(depth))
    return entry(heads + "".join(f"@%p1 bra L{i}; " for i in reversed(range(depth))))


@pytest.mark.parametrize(
    "text",
    [
        entry("{" * 100_000),
        entry("mov.b32 %r1, " + "{" * 100_000),
        entry("mov.b32 %r1, " + "(" * 100_000),
        entry("mov.b32 %r1, " + "-" * 100_000),
        entry("x" * 1_000_000),
        entry(".local .b8 stack[1000000000]; mov.u64 %rd1, stack;"),
        entry(".shared .b8 tile[1000000000]; mov.u64 %rd1, tile;"),
        _nested_loops(limits.MAX_NESTING + 2),
        ".global .b8 huge[1000000][1000000][1000000];",
        ".global .b8 deep" + "[1]" * 100_000,
        ".global .align 1099511627776 .b8 x;",
        ".entry k(.param .b8 p[40000]) { ret; }",
    ],
    ids=range(12),
)
def test_module_past_a_limit_is_refused(text):
    with pytest.raises(PTXError, match=r"limit of|more .* than \d+|up to \d+"):
        prepare(HEADER + text)


def test_text_past_the_size_limit_is_refused():
    with pytest.raises(PTXError, match="limit"):
        prepare(HEADER + " " * limits.MAX_TEXT_BYTES)


def test_failed_load_leaves_nothing_allocated():
    memory = Memory()
    with pytest.raises(PTXError, match="missing"):
        load(HEADER + ".global .u32 a; .global .u64 b = missing;", memory)
    assert memory.used == 0


def test_kernel_cut_short_is_never_accepted(samples):
    rng = random.Random(1)
    for _ in range(200):
        text = rng.choice(samples)
        start = text.index(".visible .entry")
        with pytest.raises(PTXError, match=r"line \d+"):
            load(text[: rng.randrange(start + 1, text.index("\n}\n", start))], Memory())


def mangle(rng, text):
    pieces = re.findall(r"\s+|\.?[\w%$]+|.", text)
    solid = [i for i, piece in enumerate(pieces) if not piece.isspace()]
    odd = [
        "",
        "0",
        "-1",
        "9" * 30,
        "1e999",
        "0f7FC00000",
        "\0",
        "é",
        "²",
        "_",
        '"',
        "/*",
        *"{}[]()<>|!@:;,=+",
    ]
    for place in rng.sample(solid, rng.choice((1, 1, 2, 5))):
        other = rng.choice(odd) if rng.random() < 0.4 else pieces[rng.choice(solid)]
        pieces[place] = other if rng.random() < 0.7 else f"{pieces[place]} {other}"
    return "".join(pieces)


def test_mangled_ptx_loads_or_gives_an_error_with_a_line(samples):
    rng, refused = random.Random(2), 0
    for _ in range(600):
        text = mangle(rng, rng.choice(samples))
        try:
            prepare(text)
        except PTXError as error:
            assert 1 <= error.line <= text.count("\n") + 1
            refused += 1
    assert refused > 400
