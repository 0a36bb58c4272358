"""Functions that take any library's arrays."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .._interop import arrays
from .view import StridedMemoryView


class _Viewable(NamedTuple):
    obj: Any

    @property
    def has_dlpack(self) -> bool:
        return arrays.has_dlpack(self.obj)

    def view(self, stream_ptr: Any = None) -> StridedMemoryView:
        return StridedMemoryView.from_any_interface(self.obj, stream_ptr)


def args_viewable_as_strided_memory(
    arg_indices: tuple[int, ...],
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator. The function gets these positional arguments as objects with `view(stream_ptr)`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> Any:
            given = list(args)
            for index in arg_indices:
                if index >= len(args):
                    raise TypeError(f"argument {index + 1} is viewed as an array, so give it by position")
                given[index] = _Viewable(args[index])
            return function(*given, **keywords)

        return call

    return decorate
