"""PTX text to a syntax tree. It knows the grammar and nothing about any instruction."""

import math
import re
from collections.abc import Callable
from typing import TypeVar

from .errors import PTXError, UnsupportedError
from .limits import MAX_ALIGNMENT, MAX_VARIABLE_BYTES
from .syntax import (
    DTYPES,
    Address,
    Function,
    Instruction,
    Location,
    Name,
    Operand,
    Pointer,
    Scope,
    Several,
    Unit,
    Variable,
    align_up,
)
from .tokens import Tokens, is_name

T = TypeVar("T")

_LINKAGE = {".visible", ".extern", ".weak", ".common"}
_SPACES = {".reg", ".global", ".const", ".shared", ".local", ".param"}
_SIZES = {name: dtype.itemsize for name, dtype in DTYPES.items()}
_SIZES |= {"b128": 16, "texref": 8, "surfref": 8, "samplerref": 8}


def parse(text: str) -> Unit:
    return _Parser(text).module()


class _Parser(Tokens):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.unit = self.header()
        self.location: Location | None = None
        self.locations: dict[tuple[int, int, int], Location] = {}
        self.frame_cursor = 0

    def header(self) -> Unit:
        self.expect(".version")
        version = re.fullmatch(r"([0-9]{1,3})\.([0-9]{1,3})", self.token)
        if not version:
            raise self.expected("a version such as 8.8")
        self.next()
        self.expect(".target")
        target = re.fullmatch(r"(?:sm|compute)_([0-9]{2,3})[af]?", self.token)
        if not target:
            raise self.expected("a target such as sm_90")
        self.next()
        while self.accept(","):
            if self.token not in ("debug", "texmode_unified", "texmode_independent"):
                raise self.expected("a target option")
            self.next()
        self.expect(".address_size")
        if self.token == "32":
            raise UnsupportedError(self.line, "32-bit addresses are not supported")
        self.expect("64")
        return Unit((int(version[1]), int(version[2])), int(target[1]))

    def module(self) -> Unit:
        while self.token:
            if self.accept(".file"):
                index = self.natural()
                self.unit.files[index] = self.string()
                while self.accept(","):
                    self.natural()
            elif self.accept(".section"):  # debug information
                while self.next() != "}":
                    pass
            elif self.accept(".pragma"):
                self.listed(self.string, ";")
            elif self.accept(".alias"):
                alias = self.name()
                self.expect(",")
                if self.token not in self.unit.functions:
                    raise self.expected("a function")
                self.unit.functions[alias] = self.unit.functions[self.next()]
                self.expect(";")
            else:
                extern = self.token in _LINKAGE and self.next() == ".extern"
                if self.token in (".entry", ".func"):
                    self.function()
                elif self.token in (".global", ".const", ".shared"):
                    self.declaration(self.unit.scope, extern)
                else:
                    raise self.expected("a function or a variable")
        return self.unit

    def listed(self, item: Callable[[], T], end: str) -> list[T]:
        items = [] if self.token == end else [item()]
        while self.accept(","):
            items.append(item())
        self.expect(end)
        return items

    # Variables

    def attributes(self) -> tuple[str, str, int, int, bool]:
        """What precedes a variable's name: space, type, vector length, alignment, and whether managed."""
        if self.token not in _SPACES:
            raise self.expected("a state space")
        space, type_, vector, align, managed = self.next()[1:], "", 1, 0, False
        while self.token.startswith("."):
            if self.accept(".align"):
                align = self.natural()
                if align.bit_count() != 1 or align > MAX_ALIGNMENT:
                    raise self.error(f"alignment {align} is not a power of two up to {MAX_ALIGNMENT}")
            elif self.accept(".attribute"):
                for token in ("(", ".managed", ")"):
                    self.expect(token)
                managed = True
            elif self.accept(".ptr"):  # what follows describes the memory pointed to
                if self.token in _SPACES:
                    self.next()
                if self.accept(".align"):
                    self.natural()
            elif self.token in (".v2", ".v4"):
                vector = int(self.next()[2])
            elif self.token[1:] in _SIZES and not type_:
                type_ = self.next()[1:]
            else:
                raise self.expected("a type")
        if not type_:
            raise self.expected("a type")
        return space, type_, vector, max(align, _SIZES[type_] * vector), managed

    def variable(self, attributes: tuple[str, str, int, int, bool], scope: Scope, extern: bool) -> Variable:
        space, type_, vector, align, managed = attributes
        line = self.line
        variable = Variable(self.name(), space, type_, 0, align, line, extern, managed)
        if space == "reg" and self.accept("<"):
            variable.count = self.natural()
            self.expect(">")
        shape = []
        while self.accept("["):
            shape.append(0 if self.token == "]" else self.natural())
            self.expect("]")
            self.check_depth(len(shape))
        if vector > 1:
            shape.append(vector)
        if space in ("global", "const") and self.accept("="):
            self.initialiser(variable, shape, 0)
            if shape and not shape[0]:
                shape[0] = max(variable.initial, default=-1) // max(math.prod(shape[1:]), 1) + 1
        variable.size = math.prod(shape) * _SIZES[type_]
        if variable.size > MAX_VARIABLE_BYTES:
            raise self.error(f"{variable.name} is larger than the limit of {MAX_VARIABLE_BYTES} bytes")
        if max(variable.initial, default=-1) >= math.prod(shape):
            raise self.error(f"{variable.name} has more initial values than elements")

        table = scope.variables if variable.count is None else scope.numbered
        earlier = table.get(variable.name)
        if earlier and not (earlier.extern or extern):
            raise self.error(f"{variable.name} is already declared on line {earlier.line}")
        if not earlier or not extern:
            table[variable.name] = variable
            if space in ("global", "const") and not extern:
                self.unit.statics.append((variable, scope))
        return variable

    def declaration(self, scope: Scope, extern: bool = False) -> list[Variable]:
        attributes = self.attributes()
        return self.listed(lambda: self.variable(attributes, scope, extern), ";")

    def initialiser(self, variable: Variable, shape: list[int], start: int) -> None:
        if shape:
            self.expect("{")
            stride = math.prod(shape[1:])
            while not self.accept("}"):
                self.initialiser(variable, shape[1:], start)
                start += stride
                if self.token != "}":
                    self.expect(",")
        elif is_name(self.token):
            variable.initial[start] = Pointer(self.pointer())
        else:
            number = self.number()
            if self.accept("("):
                if not isinstance(number.value, int) or number.value not in (255 << 8 * i for i in range(8)):
                    raise self.error("a mask must select one byte")
                variable.initial[start] = Pointer(self.pointer(), number.value)
                self.expect(")")
            else:
                variable.initial[start] = number

    def pointer(self) -> Name:
        name = self.name()
        if name == "generic" and self.accept("("):
            name = self.name()
            self.expect(")")
        return Name(name, self.offset())

    def offset(self) -> int:
        return self.integer() if self.accept("+") or self.token == "-" else 0

    # Functions

    def function(self) -> None:
        function = Function("", self.line, self.next() == ".entry", Scope(self.unit.scope))

        def parameter() -> Variable:
            if self.token not in (".param", ".reg"):
                raise self.expected("a parameter")
            return self.variable(self.attributes(), function.scope, False)

        if not function.is_kernel and self.accept("("):
            function.results = self.listed(parameter, ")")
        function.name = self.name()
        if self.accept("("):
            function.params = self.listed(parameter, ")")

        self.frame_cursor = 0
        self.location = None
        for variable in function.params + function.results:
            self.place(function, variable)
        if function.is_kernel:
            self.frame_cursor = function.frame_bytes = 0
            for variable in function.params:
                variable.space = "kernel"

        while self.token.startswith(".") and self.token not in {*_LINKAGE, *_SPACES, ".func", ".entry"}:
            directive = self.next()
            if directive == ".pragma":
                self.listed(self.string, ";")
                continue
            values = [self.natural()] if self.token[:1].isdigit() else []
            while self.accept(","):
                values.append(self.natural())
            if len(values) > 3:
                raise self.error(f"{directive} has more numbers than 3")
            function.directives[directive] = tuple(values)

        earlier = self.unit.functions.setdefault(function.name, function)
        if not self.accept(";"):
            if earlier.body is not None:
                raise self.error(f"{function.name} is already defined on line {earlier.line}")
            self.unit.functions[function.name] = function
            function.body = []
            self.block(function, function.body, function.scope, 0)

    def place(self, function: Function, variable: Variable) -> None:
        """Give a variable its place in the frame. Parameters of calls that have ended are written over."""
        if variable.space == "local":
            self.frame_cursor = function.frame_bytes
            function.local_bytes += variable.size
        if variable.space in ("local", "param"):
            variable.offset = align_up(self.frame_cursor, variable.align)
            self.frame_cursor = variable.offset + variable.size
            function.frame_bytes = max(function.frame_bytes, self.frame_cursor)

    def block(self, function: Function, body: list[Instruction], scope: Scope, depth: int) -> None:
        self.check_depth(depth)
        self.expect("{")
        cursor = self.frame_cursor
        while not self.accept("}"):
            if self.token == "{":
                self.block(function, body, Scope(scope), depth + 1)
            elif self.accept(".loc"):
                self.source_location()
            elif self.accept(".pragma"):
                self.listed(self.string, ";")
            elif self.token in _SPACES:
                for variable in self.declaration(scope):
                    self.place(function, variable)
            else:
                self.statement(body, scope)
        self.frame_cursor = cursor

    def source_location(self) -> None:
        position = self.natural(), self.natural(), self.natural()
        outer = None
        while self.accept(","):
            if self.accept("function_name"):
                self.pointer()
            else:
                self.expect("inlined_at")
                site = self.natural(), self.natural(), self.natural()
                outer = self.locations.get(site) or Location(*site[:2])
                outer = outer.inlined_at or outer  # the outermost is the line that the user wrote
        self.location = self.locations[position] = Location(*position[:2], outer)

    def statement(self, body: list[Instruction], scope: Scope) -> None:
        line, guard = self.line, None
        if self.accept("@"):
            negated = self.accept("!")
            guard = Name(self.name(), 0, negated)
        if not is_name(self.token):
            raise self.expected("an instruction")
        word = self.next()
        if not guard and self.accept(":"):
            if self.accept(".branchtargets") or self.accept(".calltargets"):
                scope.tables[word] = self.listed(self.name, ";")
            elif self.accept(".callprototype"):  # calls are checked against the callee itself
                while self.next() != ";":
                    pass
            elif word in scope.labels:
                raise PTXError(line, f"label {word} is already defined")
            else:
                scope.labels[word] = len(body)
            return
        while self.token.startswith("."):
            word += self.next()
        is_call = word.partition(".")[0] == "call"
        operands = self.listed(self.call_operand if is_call else self.operand, ";")
        body.append(Instruction(word, tuple(operands), guard, scope, line, self.location))

    def call_operand(self) -> Operand:
        return Several("(", tuple(self.listed(self.operand, ")"))) if self.accept("(") else self.operand()

    def operand(self, depth: int = 0) -> Operand:
        self.check_depth(depth)
        first: Operand
        if is_name(self.token):
            first = Name(self.next(), self.offset())
        elif self.accept("!"):
            return Name(self.name(), 0, True)
        elif self.accept("{"):
            first = Several("{", tuple(self.listed(lambda: self.operand(depth + 1), "}")))
        elif self.accept("["):
            first = (
                Address(self.next(), self.offset()) if is_name(self.token) else Address(None, self.integer())
            )
            if self.accept(","):
                return Several("[", (first, *self.listed(lambda: self.operand(depth + 1), "]")))
            self.expect("]")
        else:
            return self.number()
        return Several("|", (first, Name(self.name()))) if self.accept("|") else first
