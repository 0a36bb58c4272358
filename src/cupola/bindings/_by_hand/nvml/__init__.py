"""NVML's companion. `_calls` has the patterns, and each module beside it the functions of one subject."""

from ..._loader import SharedObject
from .devices import *  # noqa: F403
from .errors import *  # noqa: F403
from .events import *  # noqa: F403
from .mig import *  # noqa: F403
from .monitoring import *  # noqa: F403
from .system import *  # noqa: F403
from .vgpu import *  # noqa: F403

# The header now says 36, but programs loop up to this, and a driver older than the header refuses link 18.
NVLINK_MAX_LINKS: int = 18


def open_library() -> SharedObject:
    return SharedObject("nvml")
