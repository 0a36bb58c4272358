"""CUDA's C functions. `driver`, `runtime` and `nvrtc` return `(status, *outputs)`; `checked` raises."""

from ._lazy import sibling as _sibling

# Of the API that this follows on each line, which programs branch on; ours is cupola.__version__.
_VERSIONS = {12: "12.9.11", 13: "13.5.1"}

TYPE_CHECKING = False
if TYPE_CHECKING:
    __version__: str
else:

    def __getattr__(name):
        """Asking for the version settles the line, so it is not worked out on import."""
        if name == "__version__":
            return _VERSIONS[_sibling("_loader").line()]
        if name == "utils":
            return _sibling(name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


del TYPE_CHECKING
