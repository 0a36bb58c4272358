"""The ABI of an installed package, as two child processes report it."""

import fnmatch
import json
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._child import PATIENCE, Child, Failure
from ._report import Misuse
from ._snapshot import SECTIONS, VERSION, Snapshot


@dataclass
class Settings:
    """The options that both commands take."""

    timeout: float = 60
    exclude: list[str] = field(default_factory=list)
    include: list[str] = field(default_factory=list)
    define: list[str] = field(default_factory=list)

    def excludes(self, name: str) -> bool:
        """Whether a pattern matches this dotted name, or what holds it, as the fused `f` holds `f[0]`."""
        return name in self.exclude or any(
            fnmatch.fnmatchcase(name, pattern + rest) for pattern in self.exclude for rest in ("", "[.[]*")
        )


class Reading(NamedTuple):
    """What is known of a module. `error` says why nothing is, and `pxd_error` why no declarations are."""

    sections: Snapshot
    exists: bool = True
    has_pxd: bool = False
    error: str = ""
    pxd_error: str = ""


class Package:
    """`modules` has the names of those that may have an ABI. Raises Misuse if it is not installed."""

    def __init__(self, name: str, settings: Settings, cleanup: ExitStack) -> None:
        self.name, self._settings = name, settings
        self._importer = cleanup.enter_context(Child(settings.timeout))
        self._reader = cleanup.enter_context(Child(max(settings.timeout, PATIENCE)))  # runs none of its code
        self._error = ""  # why none of it can be imported
        try:
            self._found = self._search()
        except Failure as failure:
            raise Misuse(f"cannot find the modules of {name}: the search {failure}") from None
        self.modules = [module for module in self._found if not settings.excludes(module)]

    def _search(self) -> dict[str, tuple[bool, str | None]]:
        place = self._importer.ask("_discover.locate", self.name)
        if place is None:
            raise Misuse(f"{self.name} is not installed for this Python; give the name that `import` takes")
        folders, self._roots = place["folders"], place["roots"]
        self.is_package = folders is not None
        if not self.is_package:
            return {self.name: (True, None)}
        try:
            folders = self._importer.ask("_discover.folders_once_imported", self.name)
        except Failure as failure:
            self._error = f"importing {self.name} {failure}"
        return dict(self._reader.ask("_discover.modules_in", self.name, folders, self._settings.include))

    def _declarations(self, module: str, old: Snapshot) -> Any:
        wanted = [name for section in ("structs", "enums", "typedefs") for name in old.get(section, ())]
        wanted += [name for members in old.get("enums", {}).values() for name in members]
        version = old.get("version", 0) if old else VERSION
        files = {name: pxd for name, (_, pxd) in self._found.items() if pxd}
        include = self._settings.include + self._roots
        search = {"include": include, "define": self._settings.define, "files": files}
        return self._reader.ask("_pxd.declarations", module, json.dumps(search), wanted, version)

    def read(self, module: str, old: Snapshot) -> Reading:
        """What the module has now. Names in the snapshot `old` are also looked for where a client would."""
        sections: Snapshot = {section: {} for section in SECTIONS}
        has_code, pxd = self._found.get(module, (True, None))
        try:
            declared = self._declarations(module, old) if pxd or not self.is_package else None
        except Failure as failure:
            return Reading({}, error=f"reading its .pxd file {failure}")
        pxd_error = ""
        if declared and "error" in declared:
            pxd_error = f"Cython cannot read its .pxd file: {declared['error']}"
            declared = None
        sections |= declared or {}

        structs = sections["structs"]
        classes = [name for name, struct in structs.items() if struct["kind"] == "class"]
        classes += [name for name, struct in old.get("structs", {}).items() if "basicsize" in struct]
        exports = None
        if has_code or classes or old.get("functions"):
            if self._error:
                return Reading({}, error=self._error)
            try:
                exports = self._importer.ask("_exports.exports", module, classes)
            except Failure as failure:
                return Reading({}, error=f"importing it {failure}")
        if exports:
            sections["functions"] = exports["functions"]
            # A client can only rely on a class that the .pxd file declares, but many packages install none.
            for name in classes + ([] if declared else exports["own"]):
                if name in exports["sizes"]:
                    structs.setdefault(name, {"kind": "class"})["basicsize"] = exports["sizes"][name]
        return Reading(sections, bool(exports or declared or pxd_error), bool(declared), "", pxd_error)
