"""Temperatures, coolers and fans."""

import warnings
from dataclasses import dataclass
from typing import Any

from ...bindings import nvml
from .._base.checks import whole
from ._codes import Codes
from ._queries import Part, query
from .typing import (
    CoolerControl,
    CoolerTarget,
    DeviceArch,
    FanControlPolicy,
    TemperatureThresholds,
    ThermalController,
    ThermalTarget,
)

_CONTROLLERS = Codes(ThermalController, ThermalController.UNKNOWN)
_COOLER_TARGETS = Codes(CoolerTarget)
_POLICIES = Codes(FanControlPolicy, TEMPERATURE_CONTROLLED="TEMPERATURE_CONTINUOUS_SW")
_SIGNALS = {1: CoolerControl.TOGGLE, 2: CoolerControl.VARIABLE}
_TARGETS = Codes(ThermalTarget, ThermalTarget.NONE)
_THRESHOLDS = Codes(TemperatureThresholds)

_MOVED_TO_FIELDS = ("shutdown", "slowdown", "mem_max", "gpu_max")
_GPU_SENSOR = 0
_read_sensor = nvml.device_get_temperature_v


@dataclass(frozen=True, slots=True, eq=False)
class ThermalSensor:
    """One sensor's reading and its range, in degrees Celsius."""

    controller: ThermalController
    default_min_temp: int
    default_max_temp: int
    current_temp: int
    target: ThermalTarget


class ThermalSettings(tuple[ThermalSensor, ...]):
    """The sensors that answered."""

    __slots__ = ()


class Temperature(Part):
    """A device's temperatures, in degrees Celsius."""

    __slots__ = ()

    margin = query(int, "device_get_margin_temperature", "How much hotter it may get before it slows down.")

    def get_sensor(self) -> int:
        """The temperature of the chip."""
        try:
            return _read_sensor(self._handle, _GPU_SENSOR)  # type: ignore[no-any-return]
        except nvml.FunctionNotFoundError:
            return int(nvml.device_get_temperature(self._handle, _GPU_SENSOR))

    def get_threshold(self, threshold_type: TemperatureThresholds | str) -> int:
        """One limit. From Ada on, the fields `FieldId.DEV_TEMPERATURE_*` replace the first four."""
        number = _THRESHOLDS.number(threshold_type)
        if threshold_type in _MOVED_TO_FIELDS and self._device.arch >= DeviceArch.ADA:
            warnings.warn(
                f"from Ada on, NVML is dropping the threshold '{threshold_type}'; "
                "read the fields FieldId.DEV_TEMPERATURE_* with get_field_values() instead",
                DeprecationWarning,
                stacklevel=2,
            )
        return int(nvml.device_get_temperature_threshold(self._handle, number))

    def get_thermal_settings(self, sensor_index: ThermalTarget | str) -> ThermalSettings:
        """Every sensor, for "all". NVML takes the number of any other ThermalTarget as a sensor's index."""
        found = nvml.device_get_thermal_settings(self._handle, _TARGETS.number(sensor_index))
        return ThermalSettings(
            ThermalSensor(
                _CONTROLLERS.member(sensor.controller),
                sensor.default_min_temp,
                sensor.default_max_temp,
                sensor.current_temp,
                _TARGETS.member(sensor.target),
            )
            for sensor in found.sensor[: found.count]
        )


@dataclass(frozen=True, slots=True, eq=False)
class CoolerInfo:
    """How the cooler is controlled, if at all, and what it cools."""

    signal_type: CoolerControl | None
    target: list[CoolerTarget]


def cooler(found: Any) -> CoolerInfo:
    return CoolerInfo(_SIGNALS.get(found.signal_type), _COOLER_TARGETS.members(found.target))


class FanInfo(Part):
    """One fan. A speed is a percentage of the loudest allowed; it is what the fan is told, not measured."""

    __slots__ = ()

    speed_rpm = query(int, "device_get_fan_speed_rpm", "The speed in revolutions a minute.")
    target_speed = query(int, "device_get_target_fan_speed", "The speed that the driver is steering towards.")
    control_policy = query(_POLICIES.member, "device_get_fan_control_policy_v2", "What decides the speed.")

    @property
    def speed(self) -> int:
        """The speed now. Setting it needs root, and overrules the driver until `set_default_speed()`."""
        try:
            return int(nvml.device_get_fan_speed_v2(*self._arguments))
        except nvml.FunctionNotFoundError:
            if self._arguments[1]:
                raise
            return int(nvml.device_get_fan_speed(self._handle))  # which knows only the first fan

    @speed.setter
    def speed(self, speed: int) -> None:
        nvml.device_set_fan_speed_v2(*self._arguments, whole("speed", speed))

    @property
    def min_max_speed(self) -> tuple[int, int]:
        """The range in which the speed of any of the device's fans may be set."""
        least, most = nvml.device_get_min_max_fan_speed(self._handle)
        return least, most

    def set_default_speed(self) -> None:
        """Give control of the fan back to the driver."""
        nvml.device_set_default_fan_speed_v2(*self._arguments)
