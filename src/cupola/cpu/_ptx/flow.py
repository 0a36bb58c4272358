"""Orders a function's blocks so that running the earliest one first makes divergent lanes meet again.

Every block comes after all blocks that lead to it, a loop's blocks lie together, and each loop gets one
last block through which all its back edges go. Lanes that are ahead then wait for the rest simply by
standing later in the order.
"""

from collections.abc import Iterator

from .errors import PTXError
from .limits import MAX_NESTING
from .program import Block, Repeat


def arrange(blocks: list[Block], line: int) -> list[Block]:
    """The reachable blocks, ordered and renumbered. Block 0 stays the entry."""
    order: list[int] = []

    def visit(members: set[int], entry: int, depth: int) -> None:
        if depth > MAX_NESTING:
            raise PTXError(line, f"loops nest deeper than the limit of {MAX_NESTING}")
        for component in reversed(_components(blocks, members, entry)):
            head = component[0]
            if len(component) == 1 and head not in _successors(blocks[head]):
                order.append(head)
                continue
            end = len(blocks)
            blocks.append(Block(control=Repeat(), next=head))
            for member in component:
                _renumber(blocks[member], {head: end})
            visit(set(component), head, depth + 1)
            order.append(end)

    visit(set(range(len(blocks))), 0, 0)
    numbers = {old: new for new, old in enumerate(order)}
    for old in order:
        _renumber(blocks[old], numbers)
    return [blocks[old] for old in order]


def _successors(block: Block) -> list[int]:
    return block.targets if block.next is None else [*block.targets, block.next]


def _renumber(block: Block, numbers: dict[int, int]) -> None:
    block.targets = [numbers.get(target, target) for target in block.targets]
    if block.next is not None:
        block.next = numbers.get(block.next, block.next)


def _components(blocks: list[Block], members: set[int], entry: int) -> list[list[int]]:
    """Tarjan's strongly connected components, last first, each starting with the block it is entered by."""
    found: list[list[int]] = []
    stack = [entry]
    position = {entry: 0}  # on the stack
    low = {entry: 0}
    path: list[tuple[int, Iterator[int]]] = [(entry, iter(_successors(blocks[entry])))]
    while path:
        node, successors = path[-1]
        for successor in successors:
            if successor in position:
                low[node] = min(low[node], position[successor])
            elif successor in members and successor not in low:
                position[successor] = low[successor] = len(stack)
                stack.append(successor)
                path.append((successor, iter(_successors(blocks[successor]))))
                break
        else:
            path.pop()
            if low[node] == position[node]:
                found.append(stack[low[node] :])
                del stack[low[node] :]
                for member in found[-1]:
                    del position[member]
            else:
                low[path[-1][0]] = min(low[path[-1][0]], low[node])
    return found
