"""Gives an instruction's handler its modifiers and operands, and sees that none is left over."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .errors import PTXError, UnsupportedError
from .program import Program, Reader, Routine, Step, Writer
from .special import special_register
from .state import Group
from .syntax import DTYPES, Address, Array, Instruction, Name, Number, Operand, Several, Variable

_CARRY = Variable("carry flag", "reg", "pred", 1, 1, 0)


def constant(number: Number, type_: str) -> Array | None:
    """A literal as one element of the type, or None if it cannot be one."""
    dtype = DTYPES[type_]
    with np.errstate(all="ignore"):
        if number.float_bytes:
            bits = np.array([number.value], f"u{number.float_bytes}")
            if number.float_bytes == dtype.itemsize:
                return bits.view(dtype)
            return bits.view(f"f{number.float_bytes}").astype(dtype) if dtype.kind == "f" else None
        if dtype.kind == "f":
            return np.array([float(number.value)]).astype(dtype)
        if isinstance(number.value, int):
            return np.array([number.value % (1 << 64)], np.uint64).astype(dtype)
        if type_ in ("b32", "b64", "f16"):
            return np.array([number.value]).astype(f"f{dtype.itemsize}").view(dtype)
    return None


class Registers:
    """Numbers the registers of a routine as they are first used; most that are declared never are."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self._numbers: dict[tuple[Variable, str], int] = {}
        self._views: dict[tuple[int, np.dtype[Any]], int] = {}

    def view(self, variable: Variable, name: str, dtype: np.dtype[Any]) -> int:
        number = self._numbers.setdefault((variable, name), len(self._numbers))
        if number == len(self.routine.register_sizes):
            self.routine.register_sizes.append(variable.size)
        view = self._views.setdefault((number, dtype), len(self._views))
        if view == len(self.routine.views):
            self.routine.views.append((number, dtype))
        return view


class Decoder:
    def __init__(self, program: Program, registers: Registers, instruction: Instruction) -> None:
        self.program = program
        self.function = registers.routine.function
        self.instruction = instruction
        self.name, *self.modifiers = instruction.opcode.split(".")
        self._registers = registers
        self._operands = list(instruction.operands)

    def malformed(self, problem: str) -> PTXError:
        return PTXError(self.instruction.line, f"{self.instruction.opcode}: {problem}")

    def unsupported(self, what: str) -> UnsupportedError:
        problem = f"{self.instruction.opcode}: the CPU device does not support {what}"
        return UnsupportedError(self.instruction.line, f"{problem} (kernel {self.program.entry.name})")

    def finish(self) -> None:
        if self.modifiers:
            raise self.unsupported(f"the modifier .{self.modifiers[0]} here")
        if self._operands:
            raise self.malformed("too many operands")

    # Modifiers

    def option(self, *choices: str) -> str:
        """Take the first modifier that is one of `choices`, or return ""."""
        for modifier in self.modifiers:
            if modifier in choices:
                self.modifiers.remove(modifier)
                return modifier
        return ""

    def flag(self, name: str) -> bool:
        return bool(self.option(name))

    def choice(self, *choices: str) -> str:
        chosen = self.option(*choices)
        if not chosen:
            raise self.unsupported(f"this form; it needs one of .{', .'.join(choices)}")
        return chosen

    # Operands, taken from left to right

    @property
    def remaining(self) -> int:
        return len(self._operands)

    def operand(self) -> Operand:
        if not self._operands:
            raise self.malformed("too few operands")
        return self._operands.pop(0)

    def elements(self, count: int) -> tuple[Operand, ...]:
        operand = self.operand()
        items = operand.items if isinstance(operand, Several) and operand.kind == "{" else (operand,)
        if len(items) != count:
            raise self.malformed(f"expected {count} elements, found {len(items)}")
        return items

    def source(self, type_: str) -> Reader:
        return self.reader(self.operand(), type_)

    def destination(self, type_: str) -> Writer:
        return self.writer(self.operand(), type_)

    def destinations(self, type_: str) -> tuple[Writer, Writer | None]:
        """A result, and the predicate that may follow it after a bar."""
        operand = self.operand()
        if isinstance(operand, Several) and operand.kind == "|":
            return self.writer(operand.items[0], type_), self.writer(operand.items[1], "pred")
        return self.writer(operand, type_), None

    def literal(self) -> int:
        operand = self.operand()
        if not isinstance(operand, Number) or not isinstance(operand.value, int):
            raise self.malformed("expected an integer literal")
        return operand.value

    def compute(self, function: Callable[..., Array], result: str, *types: str, wider: bool = False) -> Step:
        """The step `d = function(a, b...)`. An integer result is cut to the destination's width."""
        write = self.writer(self.operand(), result, wider)
        reads = [self.reader(self.operand(), type_, wider) for type_ in types]
        if len(reads) == 2:
            a, b = reads
            return lambda group: write(group, function(a(group), b(group)))
        return lambda group: write(group, function(*[read(group) for read in reads]))

    def reader(self, operand: Operand, type_: str, wider: bool = False) -> Reader:
        """With `wider`, a register may be larger than the type, and its low bits are read."""
        dtype = DTYPES[type_]
        if isinstance(operand, Number):
            value = constant(operand, type_)
            if value is None:
                raise self.malformed(f"a float literal cannot be a .{type_}")
            return lambda group: value
        if isinstance(operand, Several) and operand.kind == "{" and len(operand.items) == 1:
            return self.reader(operand.items[0], type_, wider)
        if not isinstance(operand, Name):
            raise self.malformed("expected a register or a literal")
        if operand.negated and type_ != "pred":
            raise self.malformed("only a predicate can be negated")
        variable = self.lookup(operand.text)
        if not variable or variable.space != "reg":
            symbol, offset = self._symbol(operand.text), _wrap(operand.offset)
            if not operand.offset:
                return lambda group: symbol(group).astype(dtype)
            return lambda group: (symbol(group) + offset).astype(dtype)
        self._check_register(variable, operand, type_, wider)
        view = self._registers.view(variable, operand.text, dtype)
        if operand.negated:
            return lambda group: ~group.registers[view][group.index]
        return lambda group: group.registers[view][group.index]

    def writer(self, operand: Operand, type_: str, wider: bool = False) -> Writer:
        """With `wider`, a register may be larger than the type, and the value is extended to fill it."""
        if not isinstance(operand, Name) or operand.negated:
            raise self.malformed("the destination must be a register")
        if operand.text == "_":
            return lambda group, values: None
        variable = self.lookup(operand.text)
        if not variable or variable.space != "reg":
            raise self.malformed(f"{operand.text} is not a declared register")
        self._check_register(variable, operand, type_, wider)
        dtype = DTYPES[type_]
        if variable.size == dtype.itemsize:
            return _store(self._registers.view(variable, operand.text, dtype))
        write = _store(self._registers.view(variable, operand.text, np.dtype(f"u{variable.size}")))
        bits = np.dtype(f"u{dtype.itemsize}") if dtype.kind == "f" else dtype
        return lambda group, values: write(group, values.astype(dtype, copy=False).view(bits))

    def carry(self) -> tuple[Reader, Writer]:
        view = self._registers.view(_CARRY, "", DTYPES["pred"])
        return lambda group: group.registers[view][group.index], _store(view)

    def address(self) -> Address:
        operand = self.operand()
        if not isinstance(operand, Address):
            raise self.malformed("expected an address in brackets")
        return operand

    def address_reader(self, address: Address, space: str, windows: dict[str, int]) -> Reader:
        """A reader of int64 addresses in `space`, one for every lane."""
        base: Reader
        offset = address.offset
        variable = self.lookup(address.base or "")
        if address.base is None:
            base = self.reader(Number(0), "s64")
        elif variable and variable.space == "reg":
            base = self.reader(Name(address.base), "u32" if variable.size == 4 else "s64")
        else:
            base = self._symbol(address.base)
            home = "param" if variable and variable.space == "kernel" else variable and variable.space
            if variable and variable.space == "param":
                home = "local"
            if space == "generic":
                offset += windows.get(home or "", 0)
            elif home != space:
                raise self.malformed(f"{address.base} is not in the {space} space")
        shift = _wrap(offset)
        if space == "shared":  # its addresses are 32 bits wide, and compilers rely on their wrapping
            return lambda group: group.each((base(group) + shift).astype(np.int32).astype(np.int64))
        if not offset and not (variable and variable.space == "reg" and variable.size == 4):
            return lambda group: group.each(base(group))
        return lambda group: group.each(base(group) + shift)

    def lookup(self, name: str) -> Variable | None:
        return self.instruction.scope.variable(name)

    def _check_register(self, variable: Variable, name: Name, type_: str, wider: bool) -> None:
        if variable.type not in DTYPES or variable.size != DTYPES[variable.type].itemsize:
            raise self.unsupported(f"vector and 128-bit registers such as {name.text}")
        size = DTYPES[type_].itemsize
        fits = variable.size == size or (wider and variable.size > size)
        if not fits or name.offset or (variable.type == "pred") != (type_ == "pred"):
            raise self.malformed(f"{name.text} is a .{variable.type} register, and cannot be a .{type_}")

    def _symbol(self, name: str) -> Reader:
        """A special register's value, or the address of a variable or function in its own space."""
        image, variable = self.program.image, self.lookup(name)
        if not variable:
            if special := special_register(name):
                if name.startswith("%reserved_smem"):
                    self.program.shared_floor = 0
                return special
            if name not in image.function_addresses:
                if name.startswith(("%envreg", "%pm", "%aggr", "%current_graph")):
                    raise self.unsupported(f"the special register {name}")
                raise self.malformed(f"{name} is not declared")
            value = image.function_addresses[name]
        elif variable.space in ("local", "param"):
            return lambda group: np.array([group.frame.base + variable.offset], np.int64)
        elif variable.space == "kernel":
            value = variable.offset
        elif variable.space == "shared":
            value = self.program.shared[variable]
        elif variable in image.statics:
            value = image.statics[variable].address
        else:
            raise self.unsupported(f"{name}, which is a texture or is defined in another module")
        values = np.array([value], np.int64)
        return lambda group: values


def _wrap(offset: int) -> Array:
    return np.array([offset % (1 << 64)], np.uint64).view(np.int64)


def _store(view: int) -> Writer:
    def write(group: Group, values: Array) -> None:
        group.registers[view][group.index] = values

    return write
