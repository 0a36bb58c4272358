"""The two ways to have Python install the drop-in as it starts: a variable, and a .pth file."""

import os
import site
import sys
import sysconfig

_HERE = os.path.dirname(os.path.abspath(__file__))
_ROOT = os.path.dirname(os.path.dirname(_HERE))  # the folder that holds the package
_STARTUP = os.path.join(_HERE, "_startup")

# Python runs these files in order of name, and those of editable installs start with "_".
_PTH_NAME = "cupola-dropin.pth"
_PTH_TEXT = r"""# Written by `cupola enable` (format 1). To undo, run `cupola disable` or delete this file.
import sys; exec("try: from cupola.dropin import install\nexcept ImportError: pass\nelse: install()")
"""


def _python_path() -> list[str]:
    return os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []


def users_python_path() -> list[str]:
    return [entry for entry in _python_path() if entry != _STARTUP]


def python_path_for_run() -> str:
    """Raises ValueError if Cupola is in a folder that PYTHONPATH cannot name."""
    if os.pathsep in _STARTUP:
        raise ValueError(
            f"PYTHONPATH cannot hold {_STARTUP}, because of its {os.pathsep!r}; use `cupola enable`"
        )
    ours = [_STARTUP]
    if not sys.flags.safe_path and os.path.abspath(sys.path[0]) == _ROOT:
        ours.append(_ROOT)  # found in the working folder, which a child does not search as it starts
    return os.pathsep.join(ours + users_python_path())


def is_under_run() -> bool:
    return _STARTUP in _python_path() and not sys.flags.ignore_environment


def is_user_install() -> bool:
    return os.path.realpath(site.getusersitepackages()) == os.path.realpath(_ROOT)


def _pth_paths() -> list[str]:
    """Where the file may be, best first. After `pip install --user`, the environment is the user's."""
    folders = [sysconfig.get_path("purelib")]
    if site.ENABLE_USER_SITE and sys.prefix == sys.base_prefix:
        folders.insert(0 if is_user_install() else 1, site.getusersitepackages())
    return [os.path.join(folder, _PTH_NAME) for folder in folders]


def enabled_by() -> list[str]:
    """The .pth files that are there."""
    return [path for path in _pth_paths() if os.path.lexists(path)]


def enable() -> str:
    """Returns the file's path. It appears whole or not at all, since every Python that starts will run it."""
    path = _pth_paths()[0]
    draft = f"{path}.{os.getpid()}.new"
    try:
        with open(draft, "w", encoding="ascii") as file:
            file.write(_PTH_TEXT)
        os.replace(draft, path)
    finally:
        if os.path.exists(draft):
            os.remove(draft)
    return path
