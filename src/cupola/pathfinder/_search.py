"""Ranks the copies of an entry, and keeps the reason for each that is passed over."""

import os

from . import _copies, _places
from ._catalogue import ANY_LINE, COMPILER, DRIVER, MAJORS, OLDEST_DRIVER, Entry
from ._coherence import compiler_toolkit
from ._copies import Copy
from ._defects import is_stub
from ._environment import TOOLKIT_VARIABLES, what_is_wrong_with
from ._line import line, pinned
from ._places import LOADED, WHEELS, Place


def entry_named(name: str, catalogue: dict[str, Entry], error: type[Exception]) -> Entry:
    """Names are known in any letter case."""
    if entry := catalogue.get(str(name).lower()):
        return entry
    kind = next(iter(catalogue.values())).kind
    raise error(f"unknown {kind} {name!r}; known: {', '.join(e.name for e in catalogue.values())}")


def check_major(major: int | None) -> None:
    if major is not None and major not in MAJORS:
        raise ValueError(f"major is {major!r}; pass the number {' or '.join(map(str, MAJORS))}, or None")


class Search:
    """`ranked` holds the usable copies, best first. `beside` is a toolkit to prefer."""

    def __init__(self, entry: Entry, major: int | None = None, beside: Place | None = None) -> None:
        check_major(major)
        self.entry = entry
        self.ranked: list[Copy] = []
        self._refused: list[tuple[str, str]] = []
        self._major = major or (0 if entry.tie == DRIVER else line())
        self._is_asked_for = major is not None
        environment, machine = (
            ([], []) if entry.tie == DRIVER else (_places.in_environment(), _places.on_machine())
        )
        if entry.tie == COMPILER and not (beside and any(_copies.inside(entry, [beside]))):
            beside = compiler_toolkit(self._major, environment, machine)
        self._beside = beside
        if beside and not any(map(beside.is_same, environment + machine)):
            machine.append(beside)
        self._places = environment + machine
        takes_any_line = entry.tie == ANY_LINE and major is None and not pinned()
        for copy in _copies.everywhere(entry, environment, machine):
            if defect := copy.defect():
                self._refused.append((copy.path, defect))
            elif self._is_off_line(copy) and not (takes_any_line and copy.major in MAJORS):
                self._refused.append((copy.path, self._off_line(copy)))
            else:
                self.ranked.append(copy)
        if len(self.ranked) > 1:
            self.ranked.sort(key=lambda copy: [reason is not None for reason in self._drawbacks(copy)])

    def refuse(self, copy: Copy, reason: str) -> None:
        self.ranked.remove(copy)
        self._refused.append((copy.path, reason))

    def passed_over(self) -> tuple[tuple[str, str], ...]:
        """(path, reason) for every copy but the best."""
        others = []
        for copy in self.ranked[1:]:
            pairs = zip(self._drawbacks(copy), self._drawbacks(self.ranked[0]), strict=True)
            reason = next((own for own, best in pairs if own and not best), "later in the search order")
            others.append((copy.path, reason))
        return (*others, *self._refused)

    def failure(self) -> str:
        """What was not found, where it was sought, and what to install."""
        entry = self.entry
        names = " or ".join(name for name, major in entry.files.items() if major in (self._major, None))
        if entry.tie == DRIVER:
            rows = [f"no NVIDIA driver was found: the system loader has no usable {names}"]
        else:
            rows = [
                f"{names} was not found for CUDA {self._major}",
                f"searched {', '.join(self._searched())}",
            ]
            variables = (*TOOLKIT_VARIABLES, entry.package.variable)
            rows += filter(None, map(what_is_wrong_with, filter(None, variables)))
        rows += (f"passed over {path} ({reason})" for path, reason in self._refused)
        return "; ".join(rows) + ". " + cure_for(entry, self._major)

    def _searched(self) -> list[str]:
        sites = [place.root for place in self._places if place.found_via == WHEELS]
        roots = [site for site in sites if site.endswith("-packages") or os.path.isdir(f"{site}/nvidia")]
        roots += (place.root for place in self._places if place.found_via != WHEELS)
        if self.entry.kind == "library":
            roots.append("the system loader's folders")
        return list(dict.fromkeys(roots)) or ["sys.path"]

    def _drawbacks(self, copy: Copy) -> tuple[str | None, ...]:
        """What counts against a usable copy, weightiest first."""
        # Two libraries of one name can't both serve other libraries, so the loaded one stays.
        is_settled = copy.handle and not any(self.entry.files.values())
        beside = self._beside
        return (
            self._off_line(copy) if self._is_off_line(copy) and not is_settled else None,
            None if copy.found_via == LOADED else "another copy was already loaded",
            "a stub, which serves only for linking" if is_stub(copy.path) else None,
            "not from the toolkit in use" if beside and not beside.is_same(copy.place) else None,
        )

    def _is_off_line(self, copy: Copy) -> bool:
        return copy.major not in (self._major, None)

    def _off_line(self, copy: Copy) -> str:
        wanted = "was asked for" if self._is_asked_for else "is in use"
        return f"for CUDA {copy.major}, and CUDA {self._major} {wanted}"


def cure_for(entry: Entry, major: int) -> str:
    """A sentence that says how to get the entry."""
    if entry.tie == DRIVER:
        releases = ", ".join(f"{release} or newer for CUDA {m}" for m, release in OLDEST_DRIVER.items())
        return f"Install the driver ({releases}), or start the container with `--gpus all`."
    variable = entry.package.variable or "CUDA_HOME"
    wheel = entry.package.wheels.get(major)
    if wheel and entry.package.in_toolkit and entry.tie == COMPILER and not wheel.endswith(f"-cu{major}"):
        wheel = f'"{wheel}=={major}.*"'
    step = f"Run `pip install {wheel}`, or set" if wheel else "Set"
    return f"{step} {variable} to an installation that has it."
