"""What a failed search raises."""


class DynamicLibNotFoundError(RuntimeError):
    """A library could not be found or loaded. The message lists the places tried and what to install."""


class DynamicLibUnknownError(DynamicLibNotFoundError):
    """No library of that name is in the catalogue."""
