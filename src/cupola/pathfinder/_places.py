"""The installations that may hold a toolkit, in order of preference."""

import os
import sys

from . import _system
from ._catalogue import LIBRARIES, MAJORS, USUAL_FOLDERS, Entry
from ._environment import TOOLKIT_VARIABLES, folder_in

# The values of `found_via`.
LOADED = "was-already-loaded-from-elsewhere"
WHEELS = "site-packages"
CONDA = "conda"
LOADER = "system-search"
VARIABLE = "CUDA_PATH"
BESIDE_A_LIBRARY = "system-ctk-root"
USUAL = "supported_install_dir"

_TARGETS = [f"targets/{cpu}-linux" for cpu in (("sbsa",) if _system.MACHINE == "aarch64" else ())]
_TARGETS.append(f"targets/{_system.MACHINE}-linux")
_MULTIARCH = f"lib/{_system.MACHINE}-linux-gnu"


class Place:
    """One installation: a site-packages folder, a conda environment or a toolkit's top folder."""

    def __init__(self, found_via: str, root: str) -> None:
        self.found_via = found_via
        self.root = root
        self._bases = [root]
        if found_via != WHEELS:
            self._bases += filter(os.path.isdir, (f"{root}/{target}" for target in _TARGETS))

    def is_same(self, other: "Place | None") -> bool:
        return other is not None and _is_same(self.root, other.root)

    def folders(self, entry: Entry) -> list[tuple[str, int | None]]:
        """Where the entry would be, each with the line that a wheel's layout implies."""
        # conda keeps the toolkit's headers under targets/, and other packages' in include/.
        bases: dict[str, int | None] = dict.fromkeys(self._bases[:: -1 if entry.kind == "headers" else 1])
        if self.found_via == WHEELS:
            bases = {f"{self.root}/{root}": major for root, major in entry.package.roots.items()}
        return [(f"{base}/{folder}", major) for base, major in bases.items() for folder in entry.folders]

    def major(self) -> int | None:
        """The line of a toolkit, by the names of its libraries or else by its headers."""
        if self.found_via == WHEELS:
            return None
        folders = [f"{base}/{lib}" for base in self._bases for lib in ("lib64", "lib", _MULTIARCH)]
        for name in ("cudart", "nvrtc"):
            majors = [
                major
                for major in MAJORS
                if any(os.access(f"{folder}/lib{name}.so.{major}", os.F_OK) for folder in folders)
            ]
            if len(majors) == 1:
                return majors[0]
        release = self.release()
        return int(release.partition(".")[0]) if release else None

    def release(self) -> str | None:
        """Such as "13.0", from the toolkit's headers."""
        return next(filter(None, (release_of_headers(f"{base}/include") for base in self._bases)), None)


def release_of_headers(folder: str) -> str | None:
    try:
        with open(f"{folder}/cuda_runtime_api.h", "rb") as header:
            for row in header:
                if row.startswith(b"#define CUDART_VERSION"):
                    number = int(row.split()[2])
                    return f"{number // 1000}.{number % 1000 // 10}"
    except (OSError, ValueError, IndexError):
        pass
    return None


def in_environment() -> list[Place]:
    """What was installed for this Python. It comes before the system loader."""
    places = [Place(WHEELS, site) for site in _site_folders()]
    own = sys.prefix if os.path.isdir(f"{sys.prefix}/conda-meta") else None  # it need not be activated
    return places + [Place(CONDA, root) for root in dict.fromkeys((own, folder_in("CONDA_PREFIX"))) if root]


def on_machine() -> list[Place]:
    """The toolkits that come after the system loader."""
    places = [Place(VARIABLE, root) for root in map(folder_in, TOOLKIT_VARIABLES) if root]
    for entry in (LIBRARIES["cudart"], LIBRARIES["nvrtc"]):
        places += (around(path, entry) for name in entry.files for path in _system.files(name))
    places += (Place(USUAL, root) for pattern in USUAL_FOLDERS for root in expand(pattern))
    return [place for i, place in enumerate(places) if not any(map(place.is_same, places[:i]))]


def around(path: str, entry: Entry) -> Place:
    """The installation that a library belongs to."""
    for root in entry.package.roots:
        site, found, _ = path.rpartition(f"/{root}/")
        if found:
            return Place(WHEELS, site)
    folder = os.path.dirname(os.path.realpath(path))
    for endings in ((*entry.folders, _MULTIARCH), _TARGETS):
        folder = next((folder[: -len(e) - 1] for e in endings if folder.endswith(f"/{e}")), folder)
    return Place(BESIDE_A_LIBRARY, folder or "/")


def expand(pattern: str) -> list[str]:
    """The folders that match. A final "*" stands for a version, and the newest comes first."""
    if not pattern.endswith("*"):
        return [pattern] if os.path.isdir(pattern) else []
    parent, start = os.path.split(pattern[:-1])
    try:
        versions = [name[len(start) :] for name in os.listdir(parent) if name.startswith(start)]
    except OSError:
        return []
    versions.sort(key=lambda text: [int(n) for n in text.split(".") if n.isdecimal()], reverse=True)
    return list(filter(os.path.isdir, (pattern[:-1] + version for version in versions)))


def _site_folders() -> list[str]:
    """Never the current directory: whoever can write there must not get to choose the code that is loaded."""
    folders = dict.fromkeys(os.path.normpath(p) for p in sys.path if isinstance(p, str) and os.path.isabs(p))
    return [f for f in folders if os.path.isdir(f) and (_is_pythons_own(f) or not _is_same(f, os.curdir))]


def _is_pythons_own(folder: str) -> bool:
    return folder.startswith(f"{sys.prefix}/lib") and folder.endswith("-packages")


def _is_same(first: str, second: str) -> bool:
    try:
        return first == second or os.path.samefile(first, second)
    except OSError:
        return False
