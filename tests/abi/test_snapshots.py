"""The stored format, and that of check_cython_abi.py."""

import json
import pathlib

import pytest

from .tools import EXPORT, abi, contents, write

SAMPLES = {version: pathlib.Path(__file__).parent.parent / f"samples/abi_v{version}" for version in (1, 2)}

# Release 0 is the package of the samples, and must stay as it is. Python classes stand in for compiled ones.
PACKAGE = {
    "pkg/__init__.py": "",
    "pkg/geo/shapes.py": EXPORT
    + """
export(area="<<double|float>> (int, struct __pyx_opt_args_area *)", made="int")
class Shape:
    __slots__ = ("vtable", "id"<<|, "more">>)
class Circle(Shape):
    __slots__ = ("radius",)
""",
    "pkg/geo/shapes.pxd": """
        cimport cython
        ctypedef <<float|double>> real
        cdef enum Kind: ROUND = <<1|2>>, FLAT
        cdef extern from "geo.h":
            enum: GEO_LIMIT
            struct Point:
                <<real x, y|real y, x>>
        cdef union <<anon_union0|anon_union5>>:
            <<int|float>> small
            double large
        cdef struct Box:
            Point corners[2]
            unsigned long flags
            const char* name
            <<anon_union0|anon_union5>> value
            int (*measure)(int) noexcept nogil
        cdef int made
        cdef double area(int sides, real scale=*) except? -1 nogil
        cdef class Shape:
            cdef long id
            cdef <<int|long>> sides(self) except -1
        @cython.final
        cdef class Circle(Shape):
            cdef double radius
    """,
    # What version 1 records differently.
    "pkg/geo/style.pxd": """
        cimport cython
        cdef struct Style:
            bint filled
            char shade
        cdef class Pen:
            @cython.final
            cdef bint is_dry(self) noexcept
    """,
}


def as_saved_on_windows(path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))


def test_generate_writes_the_sample_to_the_byte(tmp_path):
    as_saved_on_windows(write(tmp_path, PACKAGE) / "pkg/geo/shapes.pxd")
    assert abi(tmp_path, "generate", "pkg", tmp_path / "abi").status == 0
    assert contents(tmp_path / "abi") == contents(SAMPLES[2])


@pytest.mark.parametrize("sample", SAMPLES.values(), ids=map(str, SAMPLES))
def test_the_sample_of_each_version_is_read_whole(tmp_path, sample):
    result = abi(write(tmp_path, PACKAGE, 1), "check", "pkg", sample, "--json", "--exclude", "*.FLAT")
    assert result.json["modules"] == ["pkg.geo.shapes", "pkg.geo.style"]
    names = {found["name"] for found in result.json["breaks"]}
    assert names == {"area", "real", "ROUND", "Point", "Box", "Box.value", "Shape", "Circle"}
    method = "pkg.geo.shapes.Shape: cdef method 'sides' was 'int (Shape)' and is now 'long (Shape)'"
    assert method in result.lines("breaks")


def test_a_bom_crlf_and_hidden_files_change_nothing(tmp_path):
    write(tmp_path, {"pkg/a.py": EXPORT + "export(f='int (int)')"})
    files = {"a.abi.json": '{\n"functions": {"f": "int (int)"}\n}\n', "._a.abi.json": "left by an archiver"}
    as_saved_on_windows(write(tmp_path / "abi", files) / "a.abi.json")
    result = abi(tmp_path, "check", "pkg", tmp_path / "abi")
    assert result.status == 0
    assert result.out.endswith("\npkg is compatible: 0 additions, with 1 module checked.\n")


def unversioned(flags, name, measure):
    box = [["Point[2]", "corners"], [flags, "flags"], [name, "name"], ["anon_union9", "value"], measure]
    structs = {
        "Box": {"fields": box},
        "Point": {"fields": [["real", "x"], ["real", "y"]]},
        "anon_union9": {"fields": [["int", "small"], ["double", "large"]]},
        "Shape": {"basicsize": 32, "fields": [["long", "id"]]},
        "Circle": {"basicsize": 40},
    }
    return json.dumps(
        {"functions": {"area": "double (int, struct __pyx_opt_args_area *)"}, "structs": structs}
    )


def test_a_snapshot_without_a_version_is_compared_in_what_it_records_however_it_spells_types(tmp_path):
    as_in_c = unversioned("unsigned long", "const char *", ["int (*)(int)", "measure"])
    as_parsed = unversioned("int", "CConstOrVolatileTypeNode*", ["int", ""])
    untrue = unversioned("unsigned short", "char**", ["int", "measure"]).replace("Point[2]", "Point[3]")
    snapshots = {"c0": as_in_c, "c1": as_in_c, "parsed0": as_parsed, "parsed1": as_parsed, "untrue0": untrue}
    for module, text in snapshots.items():
        files = {name.replace("shapes", module): source for name, source in PACKAGE.items()}
        write(tmp_path, files, int(module[-1]))
        write(tmp_path / "abi", {f"{'pkg/' * (text is as_parsed)}geo/{module}.abi.json": text})
    style = {"structs": {"Style": {"fields": [["bint", "filled"], ["char", "shade"]]}}}
    write(tmp_path / "abi", {"geo/style.abi.json": json.dumps(style)})
    result = abi(tmp_path, "check", "pkg", tmp_path / "abi", "--json")

    assert result.json["modules"] == sorted(f"pkg.geo.{module}" for module in [*snapshots, "style"])
    changed = ("area", "Point", "Box.value", "Shape", "Circle")
    expected = {f"pkg.geo.{module}.{name}" for module in ("c1", "parsed1") for name in changed}
    assert {line.partition(":")[0] for line in result.lines("breaks")[:-3]} == expected
    assert result.lines("breaks")[-3:] == [
        "pkg.geo.untrue0.Box: field 'corners' was 'Point[3]' and is now 'Point[2]'",
        "pkg.geo.untrue0.Box: field 'flags' was 'unsigned short' and is now 'unsigned long'",
        "pkg.geo.untrue0.Box: field 'name' was 'char**' and is now 'char*'",
    ]


def edited(old, new):
    return lambda text: text.replace(old, new, 1)


DAMAGE = {
    "empty": (lambda text: b"", "is damaged: Expecting value"),
    "cut short": (lambda text: text[:200], "is damaged"),
    "not text": (edited(b"Box", b"\xff"), "is damaged"),
    "merge conflict": (edited(b'  "enums"', b"<<<<<<< HEAD\n"), "is damaged"),
    "a list": (lambda text: b"[]", "the top level is a list, not an object"),
    "nothing recorded": (lambda text: b"{}", "neither /functions nor /structs"),
    "newer": (
        edited(b'"version": 1', b'"version": 3, "more": 0'),
        "has version 3, and this Cupola reads up to 2",
    ),
    "version 0": (edited(b'"version": 1', b'"version": 0'), "there is no version 0"),
    "version lost": (edited(b'"version": 1,', b""), "/module is not a key of the format"),
    "wrong type": (
        edited(b'"basicsize": 40', b'"basicsize": "40"'),
        "/structs/Circle/basicsize is a string, not an integer",
    ),
    "misspelt key": (edited(b'"fields"', b'"feilds"'), "/structs/Box/feilds is not a key"),
    "missing key": (edited(b'"kind": "struct",', b""), "/structs/Box/kind is missing"),
    "repeated key": (edited(b'"FLAT"', b'"ROUND"'), "the key 'ROUND' appears twice"),
    "half a field": (edited(b', "flags"]', b"]"), "/structs/Box/fields/1 has 1 items, not 2"),
    "offset lost": (edited(b"[0, 16,", b"[16,"), "/structs/Box does not have one offset for each field"),
    "too deep": (lambda text: b"[" * 1_000_000, "nested more than 6 deep"),
    "too large": (lambda text: text + b" " * (16 << 20), "larger than a snapshot may be (16 MiB)"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_snapshot_is_refused_by_name(tmp_path, name):
    damage, says = DAMAGE[name]
    path = tmp_path / "shapes.abi.json"
    path.write_bytes(damage((SAMPLES[1] / "geo/shapes.abi.json").read_bytes()))
    result = abi(tmp_path, "check", "pkg", tmp_path)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert str(path) in result.err
    assert says in result.err
