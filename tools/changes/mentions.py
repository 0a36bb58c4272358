"""The modules and files that a piece of source names, in its imports and in its strings."""

import ast
import itertools
import re
from dataclasses import dataclass, field

_IMPORT = re.compile(r"\b(?:from ([\w.*]+) )?import +(\([^)]*\)|[\w.*, ]+)")
_QUOTED = re.compile(r"""["'](cupola(?:\.[\w*]+)+)["']""")
_COMMAND = re.compile(r"(?m)^[ $]*cupola [a-z]|-m\W+cupola\b")
_NAME = re.compile(r"\.*[A-Za-z_][\w.*]*")


@dataclass
class Mentions:
    """A `*` stands for the part of an f-string that is filled in."""

    package: str  # where relative imports start
    modules: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # strings that may name a module, a fixture or a folder
    paths: set[str] = field(default_factory=set)
    parameters: set[str] = field(default_factory=set)
    names_fixtures: bool = False  # so that any word may be one

    def read(self, node: ast.AST) -> None:
        match node:
            case ast.Expr(ast.Constant()):
                return  # a docstring
            case ast.Import(names):
                self._imports("", [alias.name for alias in names])
            case ast.ImportFrom(module, names, level):
                start = self.package.rsplit(".", level - 1)[:1] if level else []
                self._imports(".".join(filter(None, [*start, module])), [alias.name for alias in names])
            case ast.arg(name):
                self.parameters.add(name)
            case ast.Attribute(attr="usefixtures" | "getfixturevalue"):
                self.names_fixtures = True
            case ast.BinOp(op=ast.Div()):
                for is_text, parts in itertools.groupby(_operands(node), lambda part: bool(self._text(part))):
                    if is_text:
                        self.paths.add("/".join(map(self._text, parts)))
                    else:
                        self.read(ast.Expression(ast.Tuple(list(parts))))
                return
            case ast.Call(args=items) | ast.List(items) | ast.Tuple(items):
                for flag, name in itertools.pairwise(map(self._text, items)):
                    if flag == "-m":
                        self.modules |= {name, f"{name}.__main__"}
        if text := self._text(node):
            self.read_code(text)
            if _NAME.fullmatch(text) and text != "__main__":
                self.words.add(text)
            if re.fullmatch(r"[\w*-]\S*[./]\S+", text):
                self.paths.add(text)
        for child in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.JoinedStr) and isinstance(child, ast.Constant)):
                self.read(child)

    def read_code(self, text: str) -> None:
        """Finds what a string or a page would import if it were run."""
        for module, names in _IMPORT.findall(text):
            self._imports(module, re.findall(r"[\w.*]+", names))
        self.modules.update(_QUOTED.findall(text))
        if _COMMAND.search(text) and not self.package.startswith("cupola"):
            self.modules.add("cupola.__main__")

    def _text(self, node: ast.AST) -> str:
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.FormattedValue(ast.Name("__package__")):
                return self.package
            case ast.JoinedStr(parts):
                return "".join(self._text(part) or "*" for part in parts)
        return ""

    def _imports(self, module: str, names: list[str]) -> None:
        self.modules.update(f"{module}.{name}" if module else name for name in names)


def _operands(node: ast.expr) -> list[ast.expr]:
    """The parts of `ROOT / "docs" / "page.md"`."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        return [*_operands(node.left), node.right]
    return [node]
