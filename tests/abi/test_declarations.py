"""What is read from .pxd files. These packages have no compiled code."""

import json
import subprocess

from cupola.abi import _pxd

from .tools import abi, compare, write

# Module: (its .pxd file, each break that it should give).
CASES = {
    "gone": (
        """
        <<cdef struct S:
            int a|>>
        <<ctypedef int T|>>
        <<cdef enum E: X|>>
        cdef enum Kept: A<<, B|>>
        cdef struct Renamed:
            int <<a|b>>
        """,
        [
            "T: the typedef of 'int' has gone",
            "E: the enum has gone",
            "B: the enum member of Kept has gone",
            "Renamed: field 'a' has gone",
            "S: the struct has gone",
        ],
    ),
    "moved": (
        """
        <<ctypedef int T|>>
        <<cdef enum: N = 3|>>
        <<cdef struct S:
            T a[N]|from .home cimport N, S, T>>
        """,
        [],
    ),
    "home": ("<<ABSENT|ctypedef int T\ncdef enum: N = 3\ncdef struct S:\n    T a[N]\n>>", []),
    "included": ('include "part.pxi"', ["T: the typedef was 'int' and is now 'short'"]),
    "outside": ("ctypedef <<int|long>> T", ["T: the typedef was 'int' and is now 'long'"]),
    "picked": ("ctypedef <<int|char>> T", ["T: the typedef was 'int' and is now 'char'"]),
    "unmeasured": (
        "cdef struct S:\n    Py_buffer a\n    int b<<|, c>>",
        ["S: field 'c' was added, and clients leave no room for it"],
    ),
    "by_line": (
        """
        IF LINE == 13:
            ctypedef <<float|double>> Used
        ELSE:
            ctypedef <<float|double>> Unused
        """,
        ["Used: the typedef was 'float' and is now 'double'"],
    ),
    "user": (
        """
        from pkg.included cimport T
        cdef struct S:
            T* a
        """,
        ["S: field 'a' was 'int*' and is now 'short*'"],
    ),
    "header": (
        """
        cdef extern from "some.h":
            ctypedef int small_t
            ctypedef int large_t
            enum Unknown: <<A, B|B, A>>
            enum Known: C = <<1|2>>, CAP_RESERVED_<<3|4>> = 3
            enum Stated: FAILED<<| = 500>>
            <<enum: LIMIT = 9|const int LIMIT>>
            struct Opaque:
                <<pass|int now_declared>>
            struct Grown:
                int a<<|, b>>
            <<int linked_directly(int)|>>
        cdef struct S:
            <<small_t|large_t>> a
        cdef Stated f() except? FAILED
        cdef inline int compiled_into_clients(<<int|long>> x): return 1
        """,
        [
            "C: the enum member of Known was 1 and is now 2",
            "Grown: field 'b' was added, and the size has gone from 4 to 8 bytes (if the .pxd file mirrors the header)",
            "S: field 'a' was 'small_t' and is now 'large_t'",
        ],
    ),
    "anonymous": (
        """
        cdef union <<anon_union1|lib__anon_pod7>>:
            int a
            <<|char b>>
        cdef struct <<anon_struct2|anon_struct3>>:
            <<anon_union1|lib__anon_pod7>> inner[2]
        cdef struct <<anon_struct3|anon_struct2>>:
            double unused
        cdef struct anon_struct4:
            <<int|float>> unused_and_changed
        cdef struct S:
            <<anon_struct2|anon_struct3>> outer
        """,
        ["anon_struct4: no anonymous type is now laid out as this one (unused_and_changed)"],
    ),
    "cpp": (
        """
        from libcpp.vector cimport vector
        cdef enum class Scoped(<<int|char>>): A, B = <<5|6>>
        cdef struct S:
            vector[<<int|double>>] a
        cdef cppclass K:
            int a
            <<|int second()>>
            int first()
        """,
        [
            "Scoped: the typedef was 'int' and is now 'char'",
            "Scoped.B: the enum member of Scoped was 5 and is now 6",
            "K: cdef method 'second' was inserted in the vtable before 'first'",
            "S: field 'a' was 'vector[int]' and is now 'vector[double]'",
        ],
    ),
    "calls": (
        """
        cdef void view(double[:, <<:|::1>>] a) noexcept
        cdef (int, <<int|float>>) pair() noexcept
        cdef int now_raises() <<noexcept|except *>>
        cdef void* null() except<<|?>> NULL
        cdef int now_quiet() <<except *|noexcept>>
        cdef class Base: pass
        cdef class Other: pass
        cdef class Derived(<<Base|Other>>):
            <<cdef|cpdef>> int a(self)
            cdef int b(self) <<except *|noexcept>>
        """,
        [
            "now_raises: was 'noexcept' and is now 'except *', so exceptions are missed or imagined",
            "null: was 'except NULL' and is now 'except? NULL', so exceptions are missed or imagined",
            "pair: was '(int, int) ()' and is now '(int, float) ()'",
            "view: was 'void (double[:, :])' and is now 'void (double[:, ::1])'",
            "Derived: the base class was Base and is now Other",
            "Derived: cdef method 'a' was 'int (Derived)' and is now 'cpdef int (Derived)'",
            "Derived: cdef method 'b' was 'except *' and is now 'noexcept', so exceptions are missed or imagined",
        ],
    ),
}


def test_each_change_to_a_declaration_gets_its_line_and_no_other(tmp_path):
    files = {f"pkg/{module}.pxd": text for module, (text, _) in CASES.items()}
    files["headers/pkg/outside.pxd"] = files.pop("pkg/outside.pxd")
    files["pkg/line-13/picked.pxd"] = files.pop("pkg/picked.pxd")
    files |= {
        "pkg/__init__.py": "__path__.append(__path__[0] + '/line-13')",
        "pkg/part.pxi": "ctypedef <<int|short>> T",
    }
    result = compare(tmp_path, files, "-E", "LINE=13", "-I", "ROOT/headers")
    expected = [f"pkg.{module}.{line}" for module in sorted(CASES) for line in CASES[module][1]]
    assert result.lines("breaks") == expected
    assert "pkg.home: new module" in result.lines("additions")


def test_a_file_on_which_cython_crashes_is_not_taken_for_its_first_half(tmp_path, monkeypatch):
    """Cython 3.3 does so on `cdef enum: A = c'a'`."""
    monkeypatch.setattr("Cython.Compiler.Nodes.CEnumDefNode.analyse_declarations", None)
    write(tmp_path, {"m.pxd": "ctypedef int T\ncdef enum: A\nctypedef int U"})
    search = json.dumps({"include": [str(tmp_path)], "define": [], "files": {}})
    assert "Compiler crash" in _pxd.declarations("m", search, [], 2)["error"]


# Each is a declaration in both C and Cython.
FIELDS = {
    "Holes": ["char a", "double b", "short c", "long long d", "signed char e"],
    "Nested": ["char a", "Holes b[2]", "unsigned short c[3][5]", "void* d", "Colour e", "size_t f"],
    "Wide": [
        "char a",
        "long double b",
        "float complex c",
        "int (*d)(int)",
        "uint8_t e[GREEN + 1]",
        "int64_t f",
    ],
    "Flags": ["char a", "bint b", "char c"],
    "Either": ["char a[9]", "int b", "float c"],
    "Tight": ["char a", "double b", "Either c"],
}
MEMBERS = "RED = 1 << 4, GREEN, BLUE = RED | 3, DARK = -7, DARKER, TWICE = DARK * 2 - 1, MASK = ~RED & 0xFF"


def test_layouts_and_enum_values_are_the_c_compilers(tmp_path):
    pxd = f"from libc.stdint cimport int64_t, uint8_t\ncdef enum Colour: {MEMBERS}\n"
    program = "".join(f"#include <{header}.h>\n" for header in ("complex", "stddef", "stdint", "stdio"))
    program += f"typedef int bint; typedef enum {{ {MEMBERS} }} Colour;\n"
    facts = [member.split()[0] for member in MEMBERS.split(", ")]
    for name, fields in FIELDS.items():
        kind = "union" if name == "Either" else "struct"
        packed = name == "Tight"
        pxd += f"cdef {'packed ' * packed}{kind} {name}:\n" + "".join(f"    {field}\n" for field in fields)
        program += f"typedef {kind} {'__attribute__((packed))' * packed} {{ {'; '.join(fields)}; }} {name};\n"
        facts += [f"sizeof({name})", f"_Alignof({name})"]
        facts += [f"offsetof({name}, {letter})" for letter in "abcdef"[: len(fields)]]
    program += "int main() {" + "".join(f'printf("%d ", (int)({fact}));' for fact in facts) + "}"
    write(tmp_path, {"pkg/types.pxd": pxd, "facts.c": program})
    subprocess.run(["cc", "facts.c", "-o", "facts"], cwd=tmp_path, check=True)

    assert abi(tmp_path, "generate", "pkg", tmp_path / "abi").status == 0
    snapshot = json.loads((tmp_path / "abi/types.abi.json").read_text())
    recorded = list(snapshot["enums"]["Colour"].values())
    for name in FIELDS:
        struct = snapshot["structs"][name]
        recorded += [struct["size"], struct["alignment"], *struct["offsets"]]
    assert recorded == list(map(int, subprocess.check_output(tmp_path / "facts").split()))
