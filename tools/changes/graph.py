"""Which files each file needs."""

import ast
import fnmatch
import functools
import posixpath
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from .mentions import Mentions

CONFTEST = "tests/conftest.py"
# Nearly every test uses a little of these, so each of their definitions is a node of its own: "FILE::NAME".
_SHARED = (CONFTEST, "tests/support.py")
_MAY_HOLD_CODE = (".md", ".pyx", ".pth")


class Graph:
    """Reads a file when it is first reached, and raises SyntaxError if that is not Python."""

    def __init__(self, root: Path, files: Iterable[str]) -> None:
        self._root, self._files = root, set(files)
        self._modules: dict[str, set[str]] = {}
        self._inside: dict[str, set[str]] = {}  # the files in each folder, at any depth
        for path in self._files:
            for place in (path, *_folders(path)):
                self._inside.setdefault(place, set()).add(path)
            if path.endswith(".py"):
                self._modules.setdefault(_module(path), set()).add(path)
        self._definitions: dict[str, list[ast.stmt]] = {}
        for path in self._files.intersection(_SHARED):
            self._split(path)
        self._needs = functools.cache(self._direct_needs)

    def reach(self, place: str, modules: Iterable[str] = ()) -> set[str]:
        """All that the file or folder `place` and the `modules` need, however indirectly."""
        found = self._inside.get(place, set()) | {
            path for module in modules for path in self._imported(module)
        }
        pending = list(found)
        while pending:
            new = self._needs(pending.pop()) - found
            found |= new
            pending += new
        return found

    def _split(self, path: str) -> None:
        """What has no name, and what pytest calls unasked, stays with the file's own node."""
        self._definitions[path] = []
        for statement in self._parse(path):
            for name, part in _bindings(statement):
                node = f"{path}::{name}" if name else path
                self._definitions.setdefault(node, []).append(part)
                if name:
                    self._modules[f"{_module(path)}.{name}"] = {node}

    def _direct_needs(self, node: str) -> set[str]:
        """The product is installed without the rest of the tree."""
        within = "src/" if node.startswith("src/") else ""
        return {need for need in self._find_needs(node) if need.startswith(within)}

    def _find_needs(self, node: str) -> Iterator[str]:
        path = node.partition("::")[0] if node in self._definitions else node
        said = Mentions(_module(posixpath.join(posixpath.dirname(path), "__init__.py")))
        if node in self._definitions:
            for statement in self._definitions[node]:
                said.read(statement)
                used = {f"{path}::{each.id}" for each in ast.walk(statement) if isinstance(each, ast.Name)}
                yield from used & self._definitions.keys()
        elif path.endswith(".py"):
            for statement in self._parse(path):
                said.read(statement)
        elif path.endswith(_MAY_HOLD_CODE):
            said.read_code(self._read(path).decode(errors="replace"))
        for module in said.modules:
            yield from self._imported(module)
            if module in map(_module, _SHARED):
                yield from self._imported(f"{module}.*")
        for word in said.words:  # as for importlib, or for one of our loaders of a part of a package
            for start in [f"{package}." for package in _prefixes(said.package)] + [""] * ("." in word):
                if self._matching(start + word.lstrip(".").partition(".")[0]):
                    yield from self._imported(start + word.lstrip("."))
        if not path.startswith("src/"):
            yield from self._files_named(path, said)
        if path.startswith("tests/"):
            yield from self._files & {f"{folder}/conftest.py" for folder in _folders(path)}
            fixtures = said.parameters | said.words if said.names_fixtures else said.parameters
            yield from self._definitions.keys() & {f"{CONFTEST}::{name}" for name in fixtures}

    def _files_named(self, path: str, said: Mentions) -> Iterator[str]:
        near = {posixpath.join(folder, name) for folder in ("", *_folders(path)) for name in said.paths}
        for name in map(posixpath.normpath, near | said.words):
            is_pattern = "*" in name and any(map(str.isalpha, posixpath.basename(name)))
            for place in fnmatch.filter(self._inside, name.replace("**/", "*")) if is_pattern else [name]:
                if "**" in name or place.count("/") == name.count("/"):
                    yield from self._inside.get(place, ())

    def _matching(self, module: str) -> list[str]:
        if "*" not in module:
            return [module] if module in self._modules else []
        found = [] if module.startswith("*") else fnmatch.filter(self._modules, module)
        return [name for name in found if not name.endswith(".__main__")]  # which only `-m` runs

    def _imported(self, module: str) -> Iterator[str]:
        for name in _prefixes(module):
            for match in self._matching(name):
                yield from self._modules[match]

    def _read(self, path: str) -> bytes:
        return file.read_bytes() if (file := self._root / path).is_file() else b""

    def _parse(self, path: str) -> list[ast.stmt]:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(self._read(path), path).body


def _folders(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


def _module(path: str) -> str:
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    return ".".join(parts[1:] if parts[0] in ("src", "tests") else parts)


def _prefixes(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def _bindings(statement: ast.stmt) -> Iterator[tuple[str, ast.stmt]]:
    """The names that a statement defines, each with the code that does it."""
    match statement:
        case ast.Import(names):
            yield from ((each.asname or each.name.partition(".")[0], ast.Import([each])) for each in names)
        case ast.ImportFrom(module, names, level) if names[0].name != "*":
            yield from ((each.asname or each.name, ast.ImportFrom(module, [each], level)) for each in names)
        case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
            options = {each.arg for each in ast.walk(statement) if isinstance(each, ast.keyword)}
            is_unasked = name.startswith("pytest_") or "autouse" in options
            yield "" if is_unasked else name, statement
        case _:
            yield "", statement
