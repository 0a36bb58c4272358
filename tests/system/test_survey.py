"""Every wrapper and every property, on the fake machine and against upstream on the same."""

import ast
import importlib
import inspect
import pkgutil
import re

import pytest
from cuda.core import system as upstream
from support import run_python
from system.machine import DRIVER
from system.survey import CHANGES, WAITS, Survey, agrees, members

from cupola.core import system

HELPERS = {"Codes", "Listener", "Part", "Property"}


def wrappers(package):
    modules = [
        importlib.import_module(f"{package.__name__}.{each.name}")
        for each in pkgutil.iter_modules(package.__path__)
        if each.name[0] == "_"
    ]
    classes = (each for module in modules for each in vars(module).values() if inspect.isclass(each))
    return {
        cls.__name__: cls
        for cls in classes
        if re.search(r"\.system($|\._)", cls.__module__)
        and cls.__name__[0] != "_"
        and cls.__name__ not in HELPERS
    }


@pytest.fixture
def survey(machine):
    return Survey(system).of_fake(machine)


def test_every_wrapper_is_made_and_every_property_and_query_gives_a_value(survey):
    everything = {(name, member) for name, cls in wrappers(system).items() for member in members(cls)}
    assert {member for _, member in everything - survey.answered} == CHANGES | WAITS | {"to_cuda_device"}
    made = {value for value in survey.found.values() if isinstance(value, str)}
    assert wrappers(system).keys() - made == {
        "DeviceEvents",
        "RegisteredSystemEvents",
    }  # which made the events


def test_the_wrappers_have_upstreams_members_and_parameters():
    def shape(member):
        if not inspect.isroutine(member):
            return None
        return [(p.name, p.kind, p.default) for p in inspect.signature(member).parameters.values()]

    ours, theirs = wrappers(system), wrappers(upstream)
    assert ours.keys() == theirs.keys()
    for name, cls in theirs.items():
        assert members(ours[name]) - {"close"} == members(cls), name
        for member in members(cls):
            assert shape(getattr(ours[name], member)) == shape(getattr(cls, member)), (name, member)
    for name in upstream.__all__:
        assert shape(getattr(system, name)) == shape(getattr(upstream, name)), name


def test_the_public_names_and_the_enums_are_upstreams():
    for ours, theirs in (
        (system, upstream),
        (system.typing, upstream.typing),
        (system.exceptions, upstream.exceptions),
    ):
        assert sorted(ours.__all__) == sorted(theirs.__all__)
        assert {name for name in dir(ours) if name[0].isalpha()} - {"exceptions", "typing"} == set(
            ours.__all__
        )
    for name in upstream.typing.__all__:
        ours, theirs = (
            {key: each.value for key, each in getattr(s.typing, name).__members__.items()}
            for s in (system, upstream)
        )
        assert ours.items() >= theirs.items() if name == "FieldId" else ours == theirs, name


# Where the answers differ on purpose: a pattern for the path, and ours there.
DIFFERENCES = {
    r"\.bar1_memory_info\.reserved$": "0",  # upstream: AttributeError
    r"^event \d+\.device$": "the device GPU-11111111-1111-1111-1111-1111111111a1",  # upstream: AttributeError
    r"^gpu0\.compute_running_processes\[1\]\.used_gpu_memory$": ("NotSupportedError",),  # upstream: 2**64 - 1
    r"^gpu1\.compute_running_processes\[0\]\.gpu_instance_id$": "7",  # upstream: only through the MIG device
    r"^gpu1\.compute_running_processes\[0\]\.compute_instance_id$": "8",
    r"\.get_field_values\(\[1, .*\[2\](\.value)?$": str(2**40),  # upstream: half of an unsigned long
}


def test_every_answer_is_upstreams_but_for_its_faults(survey, fake_library):
    code = f"""
        from cuda.bindings import nvml
        from cuda.core import system
        from system.machine import Machine
        from system.survey import Survey
        assert nvml.system_get_driver_version() == {DRIVER!r}
        print(Survey(system).of_fake(Machine({str(fake_library)!r})).found)
    """
    theirs = ast.literal_eval(run_python(code, LD_LIBRARY_PATH=fake_library.parent).stdout)
    assert len(theirs) > 2000
    unexplained, used = [], set()
    for path, expected in theirs.items():
        if pattern := next(
            (each for each in DIFFERENCES if re.search(each, path) and path in survey.found), None
        ):
            used |= {pattern} if expected != survey.found[path] else set()
            expected = expected if expected == survey.found[path] else DIFFERENCES[pattern]
        elif ".get_cpu_affinity(" in path and not path.endswith("]"):
            continue  # upstream looks only at the first os.cpu_count() bits; the items are compared
        elif re.search(r" for -?\d+|event (32|64)", path) and expected[:1] in (
            ("KeyError",),
            ("ValueError",),
        ):
            continue  # upstream fails on a number that it does not know
        if not agrees(survey.found.get(path), expected):
            unexplained.append(f"{path}: {survey.found.get(path)} != {expected}")
    assert not unexplained, "\n".join(unexplained)
    assert used == DIFFERENCES.keys()
