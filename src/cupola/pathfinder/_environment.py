"""The environment variables that name an installation."""

import os

from ._once import once

TOOLKIT_VARIABLES = ("CUDA_PATH", "CUDA_HOME")


def folder_in(variable: str) -> str | None:
    """The folder that a variable names, if it can be searched."""
    value = _value(variable)
    return os.path.normpath(value) if value and not what_is_wrong_with(variable) else None


def what_is_wrong_with(variable: str) -> str | None:
    """None if the variable is unset or can be searched."""
    value = _value(variable)
    if not value or (os.path.isabs(value) and os.path.isdir(value)):
        return None
    if not os.path.isabs(value):
        fault = "is relative, and the current directory is never searched"
    elif os.path.exists(value):
        fault = "is not a folder"
    else:
        fault = "is a link to nothing" if os.path.islink(value.rstrip("/")) else "does not exist"
    return f"{variable} is {value!r}, which {fault}"


def _value(variable: str) -> str:
    return os.path.expanduser(os.environ.get(variable, "").strip())


@once
def get_cuda_path_or_home() -> str | None:
    """CUDA_PATH, else CUDA_HOME, else None, as they were at the first call. Warns if the two differ."""
    path, home = map(os.environ.get, TOOLKIT_VARIABLES)
    if path and home and os.path.realpath(path) != os.path.realpath(home):
        import warnings  # slow to import, and seldom needed

        warnings.warn(f"CUDA_PATH ({path}) and CUDA_HOME ({home}) differ; using CUDA_PATH", stacklevel=3)
    return path or home or None
