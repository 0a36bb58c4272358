"""Loading PTX: its variables get memory, and its entries become kernels."""

import numpy as np

from .access import CONSTANT_KIND
from .decoder import constant
from .errors import PTXError, UnsupportedError
from .kernel import Kernel
from .limits import MAX_PARAM_BYTES
from .memory import Allocation, Memory
from .parser import parse
from .program import Image
from .syntax import DTYPES, Number, Pointer, Scope, Unit, Variable

# Code has addresses so that it can be pointed to, but no access there is valid.
_CODE_START = 0x70 << 56


class Module:
    """Loaded PTX. `ptx_version` is (major, minor), and `target` a number such as 90."""

    def __init__(self, unit: Unit, memory: Memory) -> None:
        self.ptx_version = unit.version
        self.target = unit.target
        self.const_bytes = sum(variable.size for variable, _ in unit.statics if variable.space == "const")
        self.variables: dict[str, Allocation] = {}
        self.kernels: dict[str, Kernel] = {}
        self._memory = memory
        code = {function.name: _CODE_START + 16 * n for n, function in enumerate(unit.functions.values())}
        self._image = Image(unit, {}, {name: code[each.name] for name, each in unit.functions.items()})
        try:
            self._load(unit)
        except BaseException:
            self.unload()
            raise

    def unload(self) -> None:
        """Free the module's variables. Calling it again does nothing."""
        for allocation in self._image.statics.values():
            if not allocation.freed:
                self._memory.free(allocation)

    def _load(self, unit: Unit) -> None:
        statics = [(variable, scope) for variable, scope in unit.statics if variable.type in DTYPES]
        for variable, _ in statics:
            kind = "managed variable" if variable.managed else "global variable"
            kind = CONSTANT_KIND if variable.space == "const" else kind
            allocation = self._memory.allocate(variable.size, kind, variable.name, align=variable.align)
            self._image.statics[variable] = self.variables[variable.name] = allocation
        for variable, scope in statics:
            if variable.initial:
                self._initialise(variable, scope)
        for name, function in unit.functions.items():
            if function.is_kernel and function.body is not None:
                if any(each.offset + each.size > MAX_PARAM_BYTES for each in function.params):
                    raise PTXError(function.line, f"{name} has more parameters than {MAX_PARAM_BYTES} bytes")
                self.kernels[name] = Kernel(self._image, function, self._memory)

    def _initialise(self, variable: Variable, scope: Scope) -> None:
        elements = self._image.statics[variable].view(DTYPES[variable.type])
        # Tables repeat their values, and converting one costs far more than storing it.
        positions: dict[tuple[Number | Pointer, str], list[int]] = {}
        for position, value in variable.initial.items():
            positions.setdefault((value, repr(value[0])), []).append(position)  # repr tells 0.0 from -0.0
        for (value, _), where in positions.items():
            number = value if isinstance(value, Number) else self._resolve(value, variable, scope)
            element = constant(number, variable.type)
            if element is None:
                raise PTXError(variable.line, f"{variable.name} is .{variable.type}, but is given a float")
            elements[np.array(where)] = element

    def _resolve(self, pointer: Pointer, user: Variable, scope: Scope) -> Number:
        name = pointer.target.text
        target = scope.variable(name)
        if target in self._image.statics:
            address = self._image.statics[target].address
        elif target:
            raise UnsupportedError(user.line, f"{user.name} points to {name}, which has no address here")
        elif name in self._image.function_addresses:
            address = self._image.function_addresses[name]
        else:
            raise PTXError(user.line, f"{user.name} points to {name}, which is not declared")
        address += pointer.target.offset
        return Number((address & pointer.mask) // (pointer.mask // 255) if pointer.mask else address)


def load(text: str, memory: Memory) -> Module:
    """Parse PTX and give its variables memory. Raises PTXError, or MemoryError."""
    return Module(parse(text), memory)
