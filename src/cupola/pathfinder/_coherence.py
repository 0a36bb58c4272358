"""Picks the one toolkit that the compiler's parts come from."""

from . import _copies
from ._catalogue import BITCODE_LIBRARIES, HEADERS, LIBRARIES, Entry
from ._places import Place

_NVRTC, _NVJITLINK = LIBRARIES["nvrtc"], LIBRARIES["nvjitlink"]
_OTHER_PARTS = (HEADERS["cudart"], BITCODE_LIBRARIES["device"])


def compiler_toolkit(major: int, environment: list[Place], machine: list[Place]) -> Place | None:
    """That of the NVRTC which is loaded, else the first that is whole, else the first with an NVRTC."""

    def usable(entry: Entry) -> list[_copies.Copy]:
        return [copy for copy in _copies.everywhere(entry, environment, machine) if copy.is_usable_on(major)]

    def has(place: Place, entry: Entry) -> bool:
        return any(copy.is_usable_on(major) for copy in _copies.inside(entry, [place]))

    compilers = usable(_NVRTC)
    if not compilers:
        return None
    first = compilers[0].place
    if compilers[0].handle or len(compilers) == 1:
        return first
    linkers = usable(_NVJITLINK)
    paired = [(c.place, linker) for c in compilers for linker in linkers if c.place.is_same(linker.place)]
    for place, linker in paired:
        if linker.handle:
            return place
    for place, _ in paired:
        # A process has one nvJitLink, and a cuSPARSE (PyTorch's, say) won't load over an older one.
        is_needed = place is first and has(place, LIBRARIES["cusparse"])
        if is_needed or all(has(place, part) for part in _OTHER_PARTS):
            return place
    return first
