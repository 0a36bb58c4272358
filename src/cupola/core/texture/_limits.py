"""How large a device lets arrays and textures be."""

from .._base.checks import InvalidValueError
from .._base.driver import driver
from .._properties import DeviceProperties
from ._formats import Element

_AXES = ("width", "height", "depth")


def _limits(properties: DeviceProperties, kind: str, rank: int, suffix: str = "") -> tuple[int, ...]:
    return tuple(getattr(properties, f"maximum_{kind}_{axis}{suffix}") for axis in _AXES[:rank])


def check_shape(device: int, shape: tuple[int, ...], is_surface: bool, is_mipmapped: bool) -> None:
    properties, rank = DeviceProperties(device), len(shape)
    if rank == 3:
        choices = [_limits(properties, "texture3d", 3), _limits(properties, "texture3d", 3, "_alternate")]
    else:
        choices = [_limits(properties, f"texture{rank}d{'_mipmapped' if is_mipmapped else ''}", rank)]
    _require_within("a mipmapped array" if is_mipmapped else "an array", shape, *choices)
    if is_surface:
        _require_within("an array for surfaces", shape, _limits(properties, f"surface{rank}d", rank))


def check_linear(device: int, address: int, element: Element, size: int) -> None:
    _check_address(DeviceProperties(device), address)
    most = driver.cuDeviceGetTexture1DLinearMaxWidth(element.code, element.channels, device)
    _require_within("a linear texture", (size // element.size,), (most,))


def check_pitched(device: int, address: int, width: int, height: int, pitch: int) -> None:
    properties = DeviceProperties(device)
    _check_address(properties, address)
    _require_multiple(f"pitch_bytes, {pitch},", pitch, properties.texture_pitch_alignment, "pad the rows")
    _require_within("a pitched texture", (width, height), _limits(properties, "texture2d_linear", 2))
    if 0 < (most := properties.maximum_texture2d_linear_pitch) < pitch:
        raise InvalidValueError(f"on this device pitch_bytes can be at most {most}, not {pitch}")


def _check_address(properties: DeviceProperties, address: int) -> None:
    what = f"the buffer's address, {address:#x},"
    _require_multiple(what, address, properties.texture_alignment, "pass a copy")


def _require_within(what: str, shape: tuple[int, ...], *choices: tuple[int, ...]) -> None:
    """A device that has no textures gives limits of 0, and is left to say so itself."""
    for limits in choices:
        if all(size <= most or not most for size, most in zip(shape, limits, strict=True)):
            return
    most = " or ".join(map(str, choices))
    raise InvalidValueError(f"on this device {what} can be at most {most} elements, not {shape}")


def _require_multiple(what: str, value: int, step: int, cure: str) -> None:
    if value % step:
        raise InvalidValueError(f"{what} must be a multiple of {step} on this device; {cure}")
