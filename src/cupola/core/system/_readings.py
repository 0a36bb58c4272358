"""Memory and load. Programs poll these, so NVML fills the very object that they get."""

from typing import Any, ClassVar, NoReturn, Self

from ... import _engine
from ...bindings._library import library

_nvml = library("nvml")


class _Reading(_engine.Struct):
    """A read-only form of one of NVML's structs, with the fields that the class annotates."""

    __slots__ = ()
    _type: ClassVar[_engine.Type]
    _fields: ClassVar[dict[str, _engine.Field]]

    def __init_subclass__(cls, struct: str = "") -> None:
        if not struct:
            return
        size, align, fields, version = _nvml.entry(struct)[1:5]
        details = {"align": align, "family": cls.__name__, "version": version}
        cls._type = _engine.Type("struct", cls.__name__, size, cls=cls, **details)
        layout = {name: (offset, _nvml.types.of(spec)) for name, offset, spec in fields}
        cls._fields = {name: _engine.Field(cls._type, name, *layout[name]) for name in cls.__annotations__}
        for name, field in cls._fields.items():
            setattr(cls, name, field)

    def __new__(cls, **values: int) -> Self:
        made = cls._zeros(1)
        for name, value in values.items():
            cls._fields[name].__set__(made, value)
        return made

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is read-only")

    def __getnewargs_ex__(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), {name: getattr(self, name) for name in self._fields}

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)}" for name in self._fields)
        return f"{type(self).__name__}({', '.join(shown)})"


class MemoryInfo(_Reading, struct="nvmlMemory_v2_st"):
    """A device's memory at one moment, in bytes. `reserved` is what the driver and the firmware keep."""

    __slots__ = ()
    total: int
    reserved: int
    free: int
    used: int


class BAR1MemoryInfo(MemoryInfo):
    """The window through which the CPU and other PCI devices reach device memory, in bytes."""

    __slots__ = ()


class Utilization(_Reading, struct="nvmlUtilization_st"):
    """For what percentage of the last sampling period a kernel ran (`gpu`), and memory was busy."""

    __slots__ = ()
    gpu: int
    memory: int


read_memory = _nvml.returning("nvmlDeviceGetMemoryInfo_v2", MemoryInfo._type)
read_utilization = _nvml.returning("nvmlDeviceGetUtilizationRates", Utilization._type)
