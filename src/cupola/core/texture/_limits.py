"""How large a device lets arrays and textures be."""

from typing import Any

from .._base.checks import InvalidValueError

_AXES = ("width", "height", "depth")


def _limits(properties: Any, kind: str, rank: int, suffix: str = "") -> tuple[int, ...]:
    return tuple(getattr(properties, f"maximum_{kind}_{axis}{suffix}") for axis in _AXES[:rank])


def check_shape(properties: Any, shape: tuple[int, ...], is_surface: bool, is_mipmapped: bool) -> None:
    rank = len(shape)
    if rank == 3:
        choices = [_limits(properties, "texture3d", 3), _limits(properties, "texture3d", 3, "_alternate")]
    else:
        choices = [_limits(properties, f"texture{rank}d{'_mipmapped' if is_mipmapped else ''}", rank)]
    require_within("a mipmapped array" if is_mipmapped else "an array", shape, *choices)
    if is_surface:
        require_within("an array for surfaces", shape, _limits(properties, f"surface{rank}d", rank))


def require_within(what: str, shape: tuple[int, ...], *choices: tuple[int, ...]) -> None:
    """A device that has no textures gives limits of 0, and is left to say so itself."""
    for limits in choices:
        if all(size <= most or not most for size, most in zip(shape, limits, strict=True)):
            return
    most = " or ".join(map(str, choices))
    raise InvalidValueError(f"on this device {what} can be at most {most} elements, not {shape}")


def require_multiple(what: str, value: int, step: int, cure: str) -> None:
    if value % step:
        raise InvalidValueError(f"{what} must be a multiple of {step} on this device; {cure}")
