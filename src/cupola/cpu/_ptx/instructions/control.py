"""Branches, calls and barriers. Most only describe themselves, and the scheduler carries them out."""

from ..decoder import Decoder
from ..errors import LaneFault
from ..program import Barrier, Call, Collective, Jump, Leave, Step
from ..services import SERVICES
from ..state import Group
from ..syntax import Array, Name, Operand, Several, Variable
from .table import instruction


def _name(op: Decoder, operand: Operand) -> str:
    if not isinstance(operand, Name) or operand.offset or operand.negated:
        raise op.malformed("expected a name")
    return operand.text


def _label(op: Decoder, name: str) -> int:
    for scope in op.instruction.scope.outwards():
        if name in scope.labels:
            return scope.labels[name]
    raise op.malformed(f"label {name} is not defined")


@instruction("bra")
def _branch(op: Decoder, type_: str) -> Jump:
    op.flag("uni")
    return Jump([_label(op, _name(op, op.operand()))])


@instruction("brx")
def _branch_by_table(op: Decoder, type_: str) -> Jump:
    op.choice("idx")
    op.flag("uni")
    index, table = op.source("u32"), _name(op, op.operand())
    for scope in op.instruction.scope.outwards():
        if table in scope.tables:
            return Jump([_label(op, name) for name in scope.tables[table]], index)
    raise op.malformed(f"{table} is not a list of branch targets")


@instruction("ret exit")
def _leave(op: Decoder, type_: str) -> Leave:
    op.flag("uni")
    return Leave(op.name == "exit")


@instruction("trap brkpt")
def _trap(op: Decoder, type_: str) -> Step:
    problem = f"the kernel executed {op.name}"

    def step(group: Group) -> None:
        raise LaneFault("trap", int(group.lanes[0]), problem)

    return step


@instruction("nanosleep", "u32")
def _sleep(op: Decoder, type_: str) -> Step:
    op.source(type_)

    def step(group: Group) -> None:
        group.batch.polled = True  # any time from zero up is a valid sleep, but the thread is waiting

    return step


def _parameters(op: Decoder, operand: Operand) -> list[Variable]:
    if not isinstance(operand, Several) or operand.kind != "(":
        raise op.malformed("expected a list in parentheses")
    found = [op.lookup(each.text) if isinstance(each, Name) else None for each in operand.items]
    parameters = [each for each in found if each and each.space == "param"]
    if len(parameters) != len(found):
        raise op.unsupported("arguments and results that are not .param variables")
    return parameters


@instruction("call")
def _call(op: Decoder, type_: str) -> Step | Call:
    op.flag("uni")
    target, results = op.operand(), []
    if isinstance(target, Several):
        results, target = _parameters(op, target), op.operand()
    name = _name(op, target)
    function = None if op.lookup(name) else op.program.image.unit.functions.get(name)
    arguments = _parameters(op, op.operand()) if op.remaining > (not function) else []
    if not function:
        _name(op, op.operand())  # the prototype
    elif function.body is None:
        return _service(op, name, arguments, results)
    elif function.is_kernel or not function.accepts(arguments, results):
        raise op.malformed(f"the call does not match the declaration of {name}")
    return Call(op.reader(target, "u64"), arguments, results)


def _service(op: Decoder, name: str, arguments: list[Variable], results: list[Variable]) -> Step:
    if name not in SERVICES:
        raise op.unsupported(f"calls to {name}, which this module does not define")
    serve, argument_sizes, result_sizes = SERVICES[name]
    sizes = [each.size for each in arguments], [each.size for each in results] or result_sizes
    if sizes != (argument_sizes, result_sizes) or any(
        each.offset % each.size for each in arguments + results
    ):
        raise op.malformed(f"the call does not match the declaration of {name}")

    def step(group: Group) -> None:
        def slot(variable: Variable) -> Array:
            column = (group.frame.base + variable.offset) // variable.size
            return group.batch.local.view(f"u{variable.size}")[:, column]

        values = serve(group, *(slot(each)[group.index] for each in arguments))
        for each in results:
            slot(each)[group.index] = values

    return step


@instruction("bar barrier")
def _barrier(op: Decoder, type_: str) -> Barrier | Collective:
    if op.name == "bar" and op.flag("warp"):
        op.choice("sync")
        return Collective("bar.warp.sync", op.source("b32"))
    if op.flag("cluster"):
        raise op.unsupported("clusters")
    op.flag("cta")
    op.flag("aligned")
    action = op.choice("sync", "arrive", "red")
    if action != "red":
        number = op.source("u32")
        return Barrier(
            number, op.source("u32") if op.remaining or action == "arrive" else None, action == "sync"
        )
    reduction = op.choice("popc", "and", "or")
    write, number = op.destination(op.choice("u32" if reduction == "popc" else "pred")), op.source("u32")
    count = op.source("u32") if op.remaining > 1 else None

    def finish(group: Group, votes: Array, voters: Array) -> None:
        write(group, {"popc": votes, "and": votes == voters, "or": votes != 0}[reduction])

    return Barrier(number, count, True, op.source("pred"), finish)
