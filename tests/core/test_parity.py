"""Every public name of upstream's core, with its members, parameters, defaults and special methods."""

import dataclasses
import importlib
import inspect
import sys

import pytest
from signatures import parameters, takes_the_same

MODULES = ["", ".utils", ".typing", ".graph", ".texture", ".checkpoint", ".system", ".system.typing", ".system.exceptions"]  # fmt: skip
PROTOCOLS = (
    "call contains cuda_stream__ delitem dlpack dlpack_device enter getitem index int iter len setitem sub"
)
SPECIAL = [f"__{name.rstrip('_')}__" for name in PROTOCOLS.split()]

# Upstream loads both to compare their handles. Each object has its own, so that is identity, as here.
KNOWN = {"ObjectCode equality"}


def class_differences(name, ours, theirs):
    if hasattr(theirs, "__members__"):
        mine = {key: member.value for key, member in ours.__members__.items()}
        yield from (f"{name}.{k}" for k, member in theirs.__members__.items() if mine.get(k) != member.value)
        return
    bases = {
        base.__name__ for base in theirs.__mro__ if issubclass(theirs, Exception) or base in public_classes()
    }
    if not bases <= {base.__name__ for base in ours.__mro__}:
        yield f"{name} bases"
    if issubclass(theirs, Exception):
        return
    if dataclasses.is_dataclass(theirs) != dataclasses.is_dataclass(ours):
        yield f"{name} dataclass"
    if theirs.__weakrefoffset__ and not ours.__weakrefoffset__:
        yield f"{name} weak references"
    if theirs.__hash__ is not None and ours.__hash__ is None:
        yield f"{name} hash"
    if (theirs.__eq__ is object.__eq__) != (ours.__eq__ is object.__eq__):
        yield f"{name} equality"
    if not takes_the_same(ours, theirs if parameters(theirs) is not None else theirs.__init__):
        yield f"{name}()"
    for member in [*(n for n in dir(theirs) if n[0] != "_"), *(n for n in SPECIAL if hasattr(theirs, n))]:
        other = getattr(theirs, member, None)
        if not hasattr(ours, member) and not any(
            member in vars(c).get("__annotations__", ()) for c in ours.__mro__
        ):
            yield f"{name}.{member}"
        elif inspect.isroutine(other) and (member[0] != "_" or member == "__dlpack__"):
            if not callable(getattr(ours, member)) or not takes_the_same(getattr(ours, member), other):
                yield f"{name}.{member}()"
        elif inspect.isdatadescriptor(other) and callable(getattr(ours, member, None)):
            yield f"{name}.{member} property"


def public_names(module):
    return getattr(module, "__all__", None) or [name for name in vars(module) if name[0] != "_"]


def public_classes():
    modules = [sys.modules.get(f"cuda.core{name}") for name in MODULES]
    return {getattr(module, name) for module in modules if module for name in public_names(module) if inspect.isclass(getattr(module, name))}  # fmt: skip


def differences(suffix):
    theirs, ours = (importlib.import_module(f"{package}.core{suffix}") for package in ("cuda", "cupola"))
    for name in public_names(theirs):
        other = getattr(theirs, name)
        if name not in ours.__all__ or not hasattr(ours, name):
            yield name
        elif inspect.isclass(other):
            yield from class_differences(name, getattr(ours, name), other)
        elif inspect.isroutine(other) and not takes_the_same(getattr(ours, name), other):
            yield f"{name}()"


@pytest.mark.parametrize("suffix", MODULES)
def test_nothing_of_upstreams_core_is_missing(suffix):
    assert pytest.importorskip("cuda.core").__version__ == importlib.import_module("cupola.core").__version__
    assert set(differences(suffix)) - KNOWN == set()


def test_the_comparison_notices_what_it_is_meant_to():
    class Theirs:
        def method(self, a, b=1): ...
        def other(self, a, *, b=1): ...
        def gone(self): ...

    class Ours:
        __hash__ = None

        def method(self, a, b=2): ...
        def other(self, a, b=1, c=None): ...

    assert set(class_differences("X", Ours, Theirs)) == {"X.method()", "X.gone", "X hash"}
