"""CUDA's C functions. `driver`, `runtime` and `nvrtc` return `(status, *outputs)`; `checked` raises."""

from ._lazy import sibling as _sibling

# Of the API that this follows on each line, which programs branch on; ours is cupola.__version__.
_VERSIONS = {12: "12.9.11", 13: "13.5.1"}

# The drop-in sets this. Upstream has its own libcudart built in, so its programs expect a status, never an
# exception, from a runtime function that is too new for the machine.
_missing_runtime_functions_give_a_status = False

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
