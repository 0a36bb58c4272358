"""The API and the catalogue, against cuda.pathfinder."""

import copy
import dataclasses
import inspect
import pickle

import pytest
from pathfinder.machines import library, write
from support import run_python

from cupola import pathfinder

upstream = pytest.importorskip("cuda.pathfinder")

PUBLIC = [name for name in dir(upstream) if not name.startswith(("_", "@"))]


def test_the_public_names_are_upstreams():
    assert (
        sorted(pathfinder.__all__) == PUBLIC == [n for n in dir(pathfinder) if not n.startswith(("_", "@"))]
    )


@pytest.mark.parametrize("name", PUBLIC)
def test_constants_bases_and_parameters_are_upstreams(name):
    def shape(thing):
        if not callable(thing):
            return thing
        if isinstance(thing, type) and issubclass(thing, Exception):
            return [base.__name__ for base in thing.__mro__]
        return [parameter for parameter in inspect.signature(thing).parameters if parameter != "major"]

    assert shape(getattr(pathfinder, name)) == shape(getattr(upstream, name))


@pytest.mark.parametrize("name", ["LoadedDL", "LocatedHeaderDir", "LocatedStaticLib", "LocatedBitcodeLib"])
def test_results_print_compare_and_change_as_upstreams_do(name):
    def behaviour(kind):
        values = [f"/{field}" for field in kind.__match_args__]
        result = kind(*values)
        seen = [repr(result), result == kind(*values), result == kind(*values[::-1]), result == tuple(values)]
        seen.append(kind.__hash__ and len({result, copy.copy(result)}))
        try:
            result.found_via = "changed"
        except dataclasses.FrozenInstanceError:
            seen.append("frozen")
        return [*seen, repr(pickle.loads(pickle.dumps(result)))]

    assert behaviour(getattr(pathfinder, name)) == behaviour(getattr(upstream, name))


def test_a_real_result_survives_pickling():
    result = pathfinder.load_nvidia_dynamic_lib("nvrtc")
    twin = pickle.loads(pickle.dumps(result))
    assert (twin, twin.version, twin.passed_over) == (result, result.version, result.passed_over)


def test_it_finds_the_installed_wheels_that_upstream_finds():
    code = """
        from {}.pathfinder import *
        print(load_nvidia_dynamic_lib("cudart").abs_path, find_nvidia_header_directory("cccl"))
        print(load_nvidia_dynamic_lib("nvrtc").abs_path, locate_static_lib("cudadevrt"))
    """
    ours, theirs = (run_python(code.format(package)).stdout for package in ("cupola", "cuda"))
    assert ours == theirs


def test_every_library_in_upstreams_catalogue_is_found_with_its_dependencies(machine):
    from cuda.pathfinder._dynamic_libs.descriptor_catalog import DESCRIPTOR_CATALOG

    from cupola.pathfinder._catalogue import LIBRARIES

    blank, expected = library(machine.root / "blank.so").read_bytes(), {}
    for theirs in DESCRIPTOR_CATALOG:
        ours = LIBRARIES[theirs.name.lower()]
        assert ours.needs == [*theirs.dependencies, *(f"{name}?" for name in theirs.optional_dependencies)]
        assert tuple(ours.files) == theirs.linux.sonames
        folders = {f"{root}/{folder}" for root in ours.package.roots for folder in ours.folders}
        assert folders >= set(theirs.linux.site_packages)
        folder = f"site/{theirs.linux.site_packages[0]}" if theirs.linux.site_packages else "driver"
        expected[theirs.name] = path = f"{folder}/{theirs.linux.sonames[0]}"
        write(machine.root / path.replace("site", str(machine.site), 1), blank)
    assert machine.value(f"{{name: load(name).abs_path for name in {list(expected)}}}") == expected


@pytest.mark.parametrize(("layout", "major"), [(0, 13), (-1, 12)])
def test_every_header_in_upstreams_catalogue_is_found_in_its_wheel(machine, layout, major):
    from cuda.pathfinder._headers.header_descriptor_catalog import HEADER_DESCRIPTOR_CATALOG

    expected = {}
    for theirs in HEADER_DESCRIPTOR_CATALOG:
        folder = theirs.site_packages_dirs[layout]
        if major == 13 or "cu13" not in folder:
            write(machine.site / folder / theirs.header_basename)
            expected[theirs.name] = f"site/{folder}"
    assert machine.value(f"{{name: headers(name, major={major}) for name in {list(expected)}}}") == expected
