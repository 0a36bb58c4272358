"""Finds what a kernel can reach, lays out its shared memory and stack, and decodes its functions."""

import graphlib
from collections.abc import Iterator

from .decoder import Decoder, Registers
from .errors import PTXError, UnsupportedError
from .flow import arrange
from .instructions import decode
from .limits import MAX_LOCAL_BYTES, MAX_SHARED_BYTES, MAX_TABLE_TARGETS, RECURSION_STACK_BYTES
from .program import SHARED_START, Block, Control, Image, Jump, Leave, Program, Reader, Routine, Step
from .state import FRAME_ALIGNMENT, Group
from .syntax import Address, Function, Name, Operand, Pointer, Several, Variable, align_up

# These guide the compiler or the driver, and change nothing about what a thread computes.
_DIRECTIVES = {".maxntid", ".reqntid", ".minnctapersm", ".maxnctapersm", ".maxnreg", ".maxclusterrank"}
_DIRECTIVES |= {".noreturn", ".abi_preserve", ".abi_preserve_control"}
_SCRATCH_BYTES = 128  # for one thread: the scheduler's arrays and an instruction's temporaries
_USUAL_RECURSION = 32


def lay_out(image: Image, entry: Function) -> Program:
    """The part of linking that cannot fail, which is enough to describe the kernel."""
    functions: dict[Function, None] = {}
    variables: dict[Variable, None] = {}
    pending: list[Function | Variable | None] = [entry]
    calls_pointers = False
    while pending:
        item = pending.pop()
        if item is None:
            pending += [] if calls_pointers else _address_taken(image)
            calls_pointers = True
        elif isinstance(item, Variable):
            if item not in variables:
                variables[item] = None
                names = [each.target.text for each in item.initial.values() if isinstance(each, Pointer)]
                found = (image.unit.scope.variable(name) or image.unit.functions.get(name) for name in names)
                pending += filter(None, found)
        elif item not in functions and item.body is not None and (item is entry or not item.is_kernel):
            functions[item] = None
            pending += _mentions(image, item)

    shared, end = {}, SHARED_START
    declared = sorted((each for each in variables if each.space == "shared"), key=lambda each: each.line)
    for variable in declared:
        if not variable.extern:
            shared[variable] = align_up(end, variable.align)
            end = shared[variable] + variable.size
    dynamic = [variable for variable in declared if variable.extern]
    dynamic_start = align_up(end, max((variable.align for variable in dynamic), default=1))
    shared |= dict.fromkeys(dynamic, dynamic_start)
    param_bytes = max((each.offset + each.size for each in entry.params), default=0)
    return Program(image, entry, list(functions), shared, end - SHARED_START, dynamic_start, param_bytes)


def link(program: Program) -> None:
    """Decode every function of the program. Raises PTXError."""
    entry = program.entry
    if program.shared_bytes > MAX_SHARED_BYTES:
        raise PTXError(entry.line, f"{entry.name} has more shared memory than {MAX_SHARED_BYTES} bytes")
    stack = sum(align_up(function.frame_bytes, FRAME_ALIGNMENT) for function in program.functions)
    recursive = False
    try:
        stack = _deepest_stack(program)
    except graphlib.CycleError:
        recursive = True
    if stack > MAX_LOCAL_BYTES:
        raise PTXError(entry.line, f"{entry.name} has more local memory than {MAX_LOCAL_BYTES} bytes")
    program.stack_bytes = stack + recursive * RECURSION_STACK_BYTES

    addresses = program.image.function_addresses
    program.routines = {addresses[each.name]: _routine(program, each) for each in program.functions}
    registers = sum(sum(routine.register_sizes) for routine in program.routines.values())
    registers *= _USUAL_RECURSION if recursive else 1
    program.thread_bytes = registers + program.stack_bytes + _SCRATCH_BYTES


def _names(operands: tuple[Operand, ...]) -> Iterator[str]:
    for operand in operands:
        if isinstance(operand, Name):
            yield operand.text
        elif isinstance(operand, Address) and operand.base:
            yield operand.base
        elif isinstance(operand, Several):
            yield from _names(operand.items)


def _mentions(image: Image, function: Function) -> Iterator[Function | Variable | None]:
    """None stands for every function whose address is taken: another kernel may have made the pointer."""
    for instruction in function.body or ():
        for name in _names(instruction.operands):
            if found := instruction.scope.variable(name) or image.unit.functions.get(name):
                yield found
        if _is_indirect_call(image, instruction.opcode, instruction.operands):
            yield None


def _is_indirect_call(image: Image, opcode: str, operands: tuple[Operand, ...]) -> bool:
    return opcode.startswith("call") and not any(
        isinstance(operand, Name) and operand.text in image.unit.functions for operand in operands
    )


def _address_taken(image: Image) -> list[Function]:
    if image.address_taken is None:
        unit = image.unit
        values = (value for variable, _ in unit.statics for value in variable.initial.values())
        names = {value.target.text for value in values if isinstance(value, Pointer)}
        for function in unit.functions.values():
            for instruction in function.body or ():
                if not instruction.opcode.startswith("call"):
                    names.update(_names(instruction.operands))
        image.address_taken = [function for name, function in unit.functions.items() if name in names]
    return image.address_taken


def _deepest_stack(program: Program) -> int:
    """Raises CycleError if a function might call itself."""
    known: set[Function | None] = {None, *program.functions} - {program.entry}
    callees: dict[Function | None, set[Function | None]] = {
        function: known.intersection(_mentions(program.image, function)) for function in program.functions
    }
    if any(None in each for each in callees.values()):
        callees[None] = known.intersection(_address_taken(program.image))
    depth: dict[Function | None, int] = {}
    for function in graphlib.TopologicalSorter(callees).static_order():
        below = max((depth[callee] for callee in callees[function]), default=0)
        depth[function] = below + (align_up(function.frame_bytes, FRAME_ALIGNMENT) if function else 0)
    return max(depth.values())


def _routine(program: Program, function: Function) -> Routine:
    for directive in function.directives.keys() - _DIRECTIVES:
        raise UnsupportedError(
            function.line, f"the CPU device does not support {directive} on {function.name}"
        )
    routine = Routine(function)
    registers = Registers(routine)
    body = function.body or []
    decoded: list[tuple[Step | Control, Reader | None]] = []
    starts, table_targets = {0, len(body)}, 0
    for number, instruction in enumerate(body):
        decoder = Decoder(program, registers, instruction)
        action = decode(decoder)
        decoded.append((action, decoder.reader(instruction.guard, "pred") if instruction.guard else None))
        if not callable(action):
            starts.add(number + 1)
        if isinstance(action, Jump):
            starts.update(action.targets)
            table_targets += len(action.targets) if action.index else 0
            if table_targets > MAX_TABLE_TARGETS:
                raise PTXError(
                    instruction.line, f"{function.name} has more branch targets than {MAX_TABLE_TARGETS}"
                )

    block_at = {start: index for index, start in enumerate(sorted(starts))}
    blocks = [Block(next=index + 1) for index in range(len(starts) - 1)] + [Block(control=Leave(False))]
    block = blocks[0]
    for number, (instruction, (action, guard)) in enumerate(zip(body, decoded, strict=True)):
        if number in block_at:
            block = blocks[block_at[number]]
        if callable(action):
            block.steps.append((_guarded(action, guard) if guard else action, instruction))
            continue
        block.control, block.guard, block.source = action, guard, instruction
        if isinstance(action, Jump):
            block.targets = [block_at[target] for target in action.targets]
        if isinstance(action, Jump | Leave) and not guard:
            block.next = None
    routine.blocks = arrange(blocks, function.line)
    return routine


def _guarded(step: Step, guard: Reader) -> Step:
    def run(group: Group) -> None:
        if chosen := group.where(guard(group)):
            step(chosen)

    return run
