"""The public API, read from the running package, so that the engine's members and lazy names are seen."""

import dataclasses
import enum
import functools
import importlib
import inspect
import pkgutil
import re
from typing import Any, NamedTuple

MODULES = (
    "cupola.core",
    "cupola.core.utils",
    "cupola.core.graph",
    "cupola.core.texture",
    "cupola.core.checkpoint",
    "cupola.core.typing",
    "cupola.core.system",
    "cupola.core.system.typing",
    "cupola.core.system.exceptions",
    "cupola.pathfinder",
    "cupola.dropin",
    "cupola.bindings.checked",
    "cupola.bindings.utils",
)

# For what cannot carry a docstring: constants, aliases, and a class that the bindings generate.
_VALUES = {
    "CUDA_BINDINGS_NVML_IS_COMPATIBLE": "Always true, since Cupola's bindings always have NVML.",
    "DevicePointerType": "A device address.",
    "DeviceResourcesType": "What a green context is made from.",
    "FieldId": "A counter or reading that `Device.get_field_values` can fetch.",
    "HOST_COPY_FN": "A host function that copies host memory with no GIL; see `pack_host_copy_args`.",
    "LEGACY_DEFAULT_STREAM": "The default stream that waits for all the context's blocking streams.",
    "PER_THREAD_DEFAULT_STREAM": "The calling thread's own default stream.",
    "ProcessStateType": "The state of a `checkpoint.Process`.",
    "SUPPORTED_BINARY_UTILITIES": "The names that `find_nvidia_binary_utility` knows.",
    "SUPPORTED_BITCODE_LIBS": "The names that `find_bitcode_lib` knows.",
    "SUPPORTED_HEADERS_CTK": "Each set of the toolkit's headers, with a file that marks its folder.",
    "SUPPORTED_NVIDIA_LIBNAMES": "The toolkit's own dynamic libraries. cuDNN, NCCL and the like load too.",
    "SUPPORTED_STATIC_LIBS": "The names that `find_static_lib` knows.",
}
# Classes that users get, though no annotation says so.
_UNANNOTATED = """
    BAR1MemoryInfo CoolerInfo DeviceAttributes GpuDynamicPstatesInfo ProcessInfo RepairStatus
    TensorMapDataType VirtualMemoryFabricBufferDescriptor VirtualMemoryFdBufferDescriptor
"""
_SPECIAL = ("__getitem__", "__setitem__", "__sub__", "__enter__", "__cuda_stream__", "__dlpack__")


class Entry(NamedTuple):
    """`form` is how it is written. A class's `fields` are described by its own docstring."""

    name: str
    form: str
    doc: str
    value: Any = None
    members: tuple["Entry", ...] = ()
    fields: tuple[str, ...] = ()

    @property
    def results(self) -> set[str]:
        """The words in the types that it gives."""
        items = (_type(base).partition("[")[2] for base in getattr(self.value, "__orig_bases__", ()))
        forms = (self.form, *items, *self.fields, *(member.form for member in self.members))
        return {word for form in forms for word in re.findall(r"\w+", form.rpartition(")")[2])}


class _Text(str):
    __repr__ = str.__str__


def _type(annotation: Any) -> str:
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\b(?:\w+\.)+(?=\w)", "", text)


def _default(value: Any) -> str:
    text = repr(value.value if isinstance(value, enum.Enum) else value)
    return "..." if "<" in text else text


def _signature(function: Any) -> str:
    try:
        found = inspect.signature(function)
    except ValueError:
        return ""
    empty = found.empty
    parameters = [
        each.replace(
            annotation=empty if each.annotation in (empty, Any, "Any") else _Text(_type(each.annotation)),
            default=empty if each.default is empty else _Text(_default(each.default)),
        )
        for each in found.parameters.values()
        if each.name not in ("self", "cls")
    ]
    has_result = found.return_annotation is not empty and not inspect.isclass(function)
    return str(inspect.Signature(parameters)) + has_result * f" -> {_type(found.return_annotation)}"


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("cupola")


def _member(cls: type, name: str) -> Entry:
    value, static = getattr(cls, name), inspect.getattr_static(cls, name)
    inherited = (getattr(base, name, None) for base in cls.__mro__ if _is_ours(base))
    doc = inspect.cleandoc(next((each.__doc__ for each in inherited if each and each.__doc__), ""))
    if callable(value):
        is_of_class = isinstance(static, staticmethod) or getattr(value, "__self__", None) is cls
        return Entry(name, is_of_class * f"{cls.__name__}." + name + _signature(value), doc)
    getter = getattr(static, "fget", None) or getattr(static, "func", None)
    result = getattr(getter, "__annotations__", {}).get("return", "Any")
    form = name if _type(result) == "Any" else f"{name}: {_type(result)}"
    return Entry(name, form + "  # can be set" * bool(getattr(static, "fset", None)), doc)


def _fields(cls: type, bases: list[type]) -> dict[str, str]:
    """The names that hold plain data, each with its type or value."""
    if hasattr(cls, "__members__"):
        return {name: f"{name} = {each.value!r}" for name, each in cls.__members__.items()}
    found = {}
    for base in reversed(bases):
        names = {**vars(base), **inspect.get_annotations(base)}
        for name in (name for name in names if name[0] != "_"):
            static = inspect.getattr_static(cls, name, None)
            if name in inspect.get_annotations(base) and not isinstance(static, property):
                found[name] = f"{name}: {_type(inspect.get_annotations(base)[name])}"
            elif inspect.ismemberdescriptor(static) or not hasattr(static, "__get__"):
                found.setdefault(name, name)
            elif inspect.isgetsetdescriptor(static) and not static.__doc__ and f"{name}=" in _signature(cls):
                found[name] = name  # the engine keeps an argument
    if "__getattr__" in vars(cls) and "__dir__" in vars(cls):  # a table of attributes
        found |= {name: name for name in dir(object.__new__(cls)) if name[0] != "_"}
    if dataclasses.is_dataclass(cls):
        defaults = {each.name: each.default for each in dataclasses.fields(cls)}
        for name in found.keys() & {name for name in defaults if defaults[name] is not dataclasses.MISSING}:
            found[name] += f" = {_default(defaults[name])}"
    return found


def public_base(cls: type) -> type | None:
    """The nearest base that a module exports, or that is one of Python's exceptions."""
    for base in cls.__mro__[1:]:
        if base in _exported() or (issubclass(base, Exception) and not _is_ours(base)):
            return base
    return None


def _heading(name: str, cls: type) -> str:
    if hasattr(cls, "__members__"):
        return f"enum {name}"
    if cls not in _exported() or issubclass(cls, Exception):
        return f"class {name}"
    if dataclasses.is_dataclass(cls):
        return f"dataclass {name}"
    signature = _signature(cls)
    if signature.startswith("(*args") or not signature:  # it cannot be called
        return f"class {name}" + (f"  # from {cls._made_by}" if hasattr(cls, "_made_by") else "")
    return f"class {name}{signature}"


def _class(name: str, cls: type) -> Entry:
    parent = public_base(cls)
    bases = [base for base in cls.__mro__ if _is_ours(base) and not (parent and issubclass(parent, base))]
    fields, members = _fields(cls, bases), []
    if not hasattr(cls, "__members__"):
        names = {name for base in bases for name in vars(base)} - fields.keys()
        members = [_member(cls, name) for name in sorted(names) if name[0] != "_"]
        members += [each for name in _SPECIAL if name in names and (each := _member(cls, name)).doc]
    doc = inspect.cleandoc((cls.__doc__ or _VALUES.get(name, "")).rpartition("\n--\n\n")[2])
    if doc.startswith(f"{name}("):  # what a dataclass or a named tuple writes for itself
        doc = ""
    return Entry(name, _heading(name, cls), doc, cls, tuple(members), tuple(fields.values()))


def _entry(name: str, value: Any) -> Entry:
    if inspect.isclass(value):
        return _class(name, value)
    if inspect.ismodule(value):
        return Entry(name, f"module {value.__name__}", inspect.getdoc(value) or "", value)
    if inspect.isroutine(value):
        return Entry(name, name + _signature(value), inspect.getdoc(value) or "", value)
    text = _type(value) if name.endswith("Type") else _default(value)
    return Entry(name, name if text == "..." else f"{name} = {text}", _VALUES.get(name, ""))


def _values(module: str) -> dict[str, Any]:
    loaded = importlib.import_module(module)
    return {name: getattr(loaded, name) for name in sorted(loaded.__all__, key=str.lower)}


@functools.cache
def _exported() -> set[type]:
    return {value for module in MODULES for value in _values(module).values() if inspect.isclass(value)}


@functools.cache
def exported(module: str) -> list[Entry]:
    return [_entry(name, value) for name, value in _values(module).items()]


@functools.cache
def handed_out() -> list[Entry]:
    """The classes that the API returns but that no module exports."""
    core, private = importlib.import_module("cupola.core"), {}
    for found in pkgutil.walk_packages(core.__path__, "cupola.core."):
        for name, value in vars(importlib.import_module(found.name)).items():
            if inspect.isclass(value) and value.__module__ == found.name and value not in _exported():
                private[name] = value
    pending, entries = [entry for module in MODULES for entry in exported(module)], {}
    for entry in pending:
        private.pop(entry.name, None)
    pending.append(Entry("", _UNANNOTATED, ""))
    while pending:
        for name in private.keys() & pending.pop().results:
            entries[name] = _class(name, private.pop(name))
            pending.append(entries[name])
    return [entries[name] for name in sorted(entries)]
