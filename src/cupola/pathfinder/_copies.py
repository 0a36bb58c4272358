"""Lists the copies of an entry, place by place, without choosing among them."""

from __future__ import annotations

import os

from . import _dlopen, _places, _system
from ._catalogue import DRIVER, Entry
from ._defects import defect_of
from ._environment import folder_in
from ._places import LOADED, LOADER, USUAL, Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator


class Copy:
    """One file. `major` is None where nothing tells its line. `handle` is set once it is loaded."""

    def __init__(
        self, entry: Entry, folder: str, name: str, place: Place, found_via: str, major: int | None = None
    ) -> None:
        self.entry = entry
        self.file = f"{folder}/{name}"
        self.path = os.path.realpath(folder) if entry.kind == "headers" else self.file
        self.place = place
        self.found_via = found_via
        self.major = entry.files.get(name) or major or (place.major() if entry.package.in_toolkit else None)
        self.handle = 0

    def defect(self) -> str | None:
        return None if self.handle else defect_of(self.file, self.entry.kind)

    def is_usable_on(self, major: int) -> bool:
        return self.major in (major, None) and not self.defect()

    def identity(self) -> object:
        try:
            status = os.stat(self.path)
        except OSError:
            return self.path
        return status.st_dev, status.st_ino


def inside(entry: Entry, places: Iterable[Place]) -> Iterator[Copy]:
    for place in places:
        for folder, major in place.folders(entry):
            for name in entry.files:
                if os.access(f"{folder}/{name}", os.F_OK, follow_symlinks=False):
                    yield Copy(entry, folder, name, place, place.found_via, major)


def everywhere(entry: Entry, environment: list[Place], machine: list[Place]) -> list[Copy]:
    """In the order of search. A file that is reached in two ways is listed once."""
    distinct: dict[object, Copy] = {}
    for copy in (*inside(entry, environment), *_known_to_loader(entry), *_elsewhere(entry, machine)):
        distinct.setdefault(copy.identity(), copy)
    loaded = list(_loaded(entry))
    for copy in loaded:
        if twin := distinct.pop(copy.identity(), None):
            copy.place, copy.major = twin.place, twin.major
    return [*loaded, *distinct.values()]


def _loaded(entry: Entry) -> Iterator[Copy]:
    if entry.kind == "library":
        for handle, name in {_dlopen.already_loaded(name): name for name in entry.files}.items():
            if handle and (path := _dlopen.path_of(handle)):
                copy = _at(entry, path, LOADED)
                copy.handle, copy.major = handle, entry.files[name] or copy.major
                yield copy


def _known_to_loader(entry: Entry) -> Iterator[Copy]:
    if entry.kind == "library":
        yield from (_at(entry, path, LOADER) for name in entry.files for path in _system.files(name))


def _elsewhere(entry: Entry, machine: list[Place]) -> Iterator[Copy]:
    if entry.package.variable and (root := folder_in(entry.package.variable)):
        yield from inside(entry, [Place(entry.package.variable, root)])
    if entry.tie != DRIVER:
        yield from inside(entry, machine)
    for pattern in entry.system_folders:
        for folder in _places.expand(pattern.format(machine=_system.MACHINE)):
            for name in entry.files:
                if os.path.exists(f"{folder}/{name}"):
                    yield Copy(entry, folder, name, Place(USUAL, folder), USUAL)


def _at(entry: Entry, path: str, found_via: str) -> Copy:
    major = next((major for root, major in entry.package.roots.items() if f"/{root}/" in path), None)
    return Copy(entry, *os.path.split(path), _places.around(path, entry), found_via, major)
