"""What a failed search raises."""


class DynamicLibNotFoundError(RuntimeError):
    """A library could not be found or loaded. The message lists the places tried and what to install."""

    _passed_over: tuple[tuple[str, str], ...] = ()


class DynamicLibUnknownError(DynamicLibNotFoundError):
    """No library of that name is in the catalogue."""


class DynamicLibNotAvailableError(DynamicLibNotFoundError):
    """The library does not exist for this operating system. On Linux, all of them do."""


class StaticLibNotFoundError(RuntimeError):
    """A static library could not be found. The message lists the places tried and what to install."""


class BitcodeLibNotFoundError(RuntimeError):
    """A bitcode library could not be found. The message lists the places tried and what to install."""


class UnsupportedBinaryError(ValueError):
    """No tool of that name is in the catalogue."""


class UnsupportedArchError(RuntimeError):
    """Python was built for a Windows platform that has no CUDA. Never raised on Linux."""

    def __init__(self, platform_tag: str) -> None:
        super().__init__(platform_tag)
        self.platform_tag = platform_tag

    def __str__(self) -> str:
        return f"there is no CUDA for the platform {self.platform_tag!r}"
