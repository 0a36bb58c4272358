"""The ABI of an installed package, as the child process reports it."""

import fnmatch
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ._child import Child, Failure
from ._report import Misuse
from ._snapshot import SECTIONS, Snapshot


@dataclass
class Settings:
    """The options that both commands take."""

    timeout: float = 60
    exclude: list[str] = field(default_factory=list)
    include: list[str] = field(default_factory=list)
    define: list[str] = field(default_factory=list)

    def excludes(self, module: str) -> bool:
        return any(
            fnmatch.fnmatchcase(module, pattern) or fnmatch.fnmatchcase(module, f"{pattern}.*")
            for pattern in self.exclude
        )


class Reading(NamedTuple):
    """What is known of a module. With an error, `sections` lacks what that source would have given."""

    sections: Snapshot
    exists: bool
    has_pxd: bool = False
    import_error: str = ""
    pxd_error: str = ""


class Package:
    """`modules` has the names of those that may have an ABI. Raises Misuse if it is not installed."""

    def __init__(self, name: str, child: Child, settings: Settings) -> None:
        self._child, self._settings = child, settings
        self._error = ""  # why none of it can be imported
        try:
            place = child.ask("locate", name)
        except Failure as failure:
            raise Misuse(f"cannot find {name}: looking for it {failure}") from None
        if place is None:
            raise Misuse(f"{name} is not installed for this Python; give the name that `import` takes")
        folders = place["folders"]
        self.is_package = folders is not None
        found = {name: True}
        if self.is_package:
            try:
                folders = child.ask("package_folders", name)
            except Failure as failure:
                self._error = f"importing {name} {failure}"
            try:
                found = child.ask("modules_in", name, folders, settings.include)
            except Failure as failure:
                raise Misuse(f"cannot list the modules of {name}: the search {failure}") from None
        self.modules = {
            module: has_code for module, has_code in found.items() if not settings.excludes(module)
        }

    def _declarations(self, module: str, old: Snapshot) -> dict[str, Any] | None:
        wanted = [name for section in ("structs", "enums", "typedefs") for name in old.get(section, ())]
        as_written = bool(old) and "version" not in old
        settings = self._settings
        try:
            found: dict[str, Any] | None = self._child.ask(
                "declarations", module, settings.include, settings.define, wanted, as_written
            )
        except Failure as failure:
            return {"error": f"it {failure}"}
        return found

    def read(self, module: str, old: Snapshot) -> Reading:
        """What the module has now. Names in the snapshot `old` are also looked for where a client would."""
        sections: Snapshot = {section: {} for section in SECTIONS}
        declared = self._declarations(module, old)
        pxd_error = ""
        if declared and "error" in declared:
            pxd_error = f"Cython cannot read its .pxd file: {declared['error']}"
            declared = None
        sections |= declared or {}

        structs = sections["structs"]
        classes = [name for name, struct in structs.items() if struct["kind"] == "class"]
        classes += [name for name, struct in old.get("structs", {}).items() if "basicsize" in struct]
        exports, import_error = None, ""
        if self.modules.get(module, True) or classes or old.get("functions"):
            try:
                import_error = self._error
                exports = None if import_error else self._child.ask("exports", module, classes)
            except Failure as failure:
                import_error = f"importing it {failure}"
        if exports:
            sections["functions"] = exports["functions"]
            # A client can only rely on a class that the .pxd file declares, but many packages install none.
            for name in classes + ([] if declared else exports["own"]):
                if name in exports["sizes"]:
                    structs.setdefault(name, {"kind": "class"})["basicsize"] = exports["sizes"][name]
        exists = bool(exports or declared or import_error or pxd_error)
        return Reading(sections, exists, bool(declared), import_error, pxd_error)
