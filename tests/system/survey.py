"""Reads all that a `system` module can tell, ours or upstream's, and changes nothing."""

import enum
import inspect
import warnings
from collections.abc import Iterator

# Never called here.
CHANGES = {"clear_cpu_affinity", "clear_field_values", "close", "set_cpu_affinity", "set_default_speed"}
# The machine has to supply an event first.
WAITS = {"register_events", "wait"}


def _calls(system):
    """The arguments for each method that only reads. Meeting any other method is an error."""
    choices = system.typing
    plain = """get_all_devices get_all_values get_device_count get_max_customer_boost_mhz get_max_mhz get_nvlink_count
    get_nvlinks get_sensor get_supported_event_types validate"""
    by_choice = {
        "get_all_devices_with_cpu_affinity": [0, 3],
        "get_clock": choices.ClockType,
        "get_cpu_affinity": choices.AffinityScope,
        "get_current_mhz": choices.ClockId,
        "get_device_by_index": [0, 1, 2],
        "get_fan": [0, 1, 2],
        "get_field_values": [[1, 2, 3, 4, 5, 6, 7], [(int(choices.FieldId.DEV_POWER_INSTANT), 1), 9], []],
        "get_memory_affinity": choices.AffinityScope,
        "get_min_max_clock_of_pstate_mhz": [0, 15, 16],
        "get_nvlink": [0, 1, 3],
        "get_offsets": [0, 15, 16],
        "get_thermal_settings": choices.ThermalTarget,
        "get_threshold": choices.TemperatureThresholds,
        "get_topology_nearest_gpus": choices.GpuTopologyLevel,
        "get_version": choices.InforomObject,
    }
    calls = {name: [(getattr(each, "value", each),) for each in given] for name, given in by_choice.items()}
    return calls | {name: [()] for name in plain.split()}


def members(cls):
    """The public names of a wrapper, less those that it has from `tuple` and from the engine."""
    return {name for name in dir(cls) if name[0] != "_"} - {
        "getPtr",
        *(dir(tuple) if issubclass(cls, tuple) else ()),
    }


class Survey:
    """`found` has text, or a tuple of an exception's classes, for each path; `answered`, each member that gave a value."""

    def __init__(self, system):
        self.system, self.found, self.answered, self._calls = system, {}, set(), _calls(system)

    def read(self, path, question):
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            try:
                value = question()
                value = list(value) if isinstance(value, Iterator) else value
            except Exception as error:
                self.found[path] = tuple(cls.__name__ for cls in type(error).__mro__)
                return False
        if warned:
            self.found[f"{path} warns"] = [each.category.__name__ for each in warned]
        self._add(path, value)
        return True

    def _add(self, path, value):
        if isinstance(value, enum.Enum) or (isinstance(value, int) and hasattr(value, "name")):
            self.found[path] = f"{type(value).__name__}.{value.name} = {value.value}"
        elif isinstance(value, self.system.Device):
            self.found[path] = f"the device {value.uuid}"
        elif type(value) in (list, tuple):
            self.found[path] = f"{type(value).__name__} of {len(value)}"
            for index, item in enumerate(value):
                self._add(f"{path}[{index}]", item)
        elif ".system." in type(value).__module__:
            self.explore(path, value)
        else:
            self.found[path] = repr(value)

    def explore(self, path, wrapper):
        cls = type(wrapper)
        self.found[path] = cls.__name__
        if hasattr(cls, "__len__"):
            self.found[f"len({path})"] = len(wrapper)
            for index in range(len(wrapper)):
                self._add(f"{path}[{index}]", wrapper[index])
        for name in sorted(members(cls) - CHANGES - WAITS - {"to_cuda_device"}):
            if inspect.isdatadescriptor(inspect.getattr_static(cls, name)):
                answers = [self.read(f"{path}.{name}", lambda name=name: getattr(wrapper, name))]
            else:
                method = getattr(wrapper, name)
                answers = [
                    self.read(
                        f"{path}.{name}({', '.join(map(repr, given))})", lambda m=method, a=given: m(*a)
                    )
                    for given in self._calls[name]
                ]
            if any(answers):
                self.answered.add((cls.__name__, name))

    def of_machine(self, pid):
        system = self.system
        for name in system.__all__:
            if name.startswith("get_") and not inspect.signature(getattr(system, name)).parameters:
                self.read(f"{name}()", getattr(system, name))
        self.read("get_process_name(pid)", lambda: system.get_process_name(pid))
        devices = list(system.Device.get_all_devices())
        for index, device in enumerate(devices):
            self.explore(f"gpu{index}", device)
            self.read(
                f"ancestor(0, {index})", lambda d=device: system.get_topology_common_ancestor(devices[0], d)
            )
            for ability in system.typing.GpuP2PCapsIndex:
                self.read(
                    f"p2p(0, {index}, {ability})",
                    lambda d=device, a=ability: system.get_p2p_status(devices[0], d, a),
                )
        return self

    def of_fake(self, machine):
        """Also what only the fake can produce: MIG devices, events, and every value of every enum."""
        system = self.of_machine(4001).system
        full, split, _ = system.Device.get_all_devices()
        self.explore("slice", split.mig.get_device_by_index(2))
        events = full.register_events("clock")
        for bit in range(16):
            machine.event.value = 1 << bit
            self.read(f"event {1 << bit}", lambda: events.wait(1))
        self.read("no event", lambda: events.wait(1))
        changes = system.register_events(["bind", "unbind"])
        machine.system_events[:4] = 2, 0x00024B03, 1, 0x00031000
        self.read("system events", lambda: changes.wait(1, 3))
        self.read("no system event", lambda: changes.wait(1))
        self.read("no wait for a system event", changes.wait)
        for number in *range(21), 32, 40, 50, 0x7FF, 0xFF9F:
            machine.answer.value = number
            for question in _CHOICES + _FLAGS * (number < 2):
                self.read(
                    f"{question} for {number}", lambda q=question: eval(q, {"system": system, "gpu": full})
                )
        machine.answer.value = -2
        return self


_FLAGS = [
    "gpu.is_c2c_enabled",
    "gpu.is_display_active",
    "gpu.is_display_connected",
    "gpu.is_persistence_mode_enabled",
]
_CHOICES = [
    *(f"gpu.{name}" for name in ("addressing_mode", "arch", "brand", "cooler", "performance_state")),
    "gpu.current_clock_event_reasons",
    "gpu.get_fan().control_policy",
    "gpu.get_nvlink(0).version",
    "gpu.get_supported_event_types()",
    "gpu.temperature.get_thermal_settings('all')[0]",
    "gpu.temperature.get_threshold('shutdown')",
    "gpu.temperature.get_threshold('acoustic_min')",
    "system.get_p2p_status(gpu, gpu, 'read')",
    "system.get_topology_common_ancestor(gpu, gpu)",
]


def agrees(ours, theirs):
    """Our exception may be of a subclass."""
    if isinstance(theirs, tuple):
        return isinstance(ours, tuple) and theirs[0] in ours
    return ours == theirs
