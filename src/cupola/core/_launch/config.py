"""The shape of a launch."""

from typing import Any

from ... import _engine

_FIELDS = (
    "grid",
    "cluster",
    "block",
    "shmem_size",
    "is_cooperative",
    "programmatic_stream_serialization",
    "cluster_scheduling_policy_preference",
    "priority",
)


class LaunchConfig(_engine.Config):
    """LaunchConfig(grid=None, cluster=None, block=None, shmem_size=None, is_cooperative=False, \
programmatic_stream_serialization=False, cluster_scheduling_policy_preference=None, priority=None)
--

How many blocks (`grid`) of how many threads (`block`), each an integer or up to three of them.

With `cluster`, the grid counts clusters of that many blocks. `shmem_size` is the dynamic shared memory of
a block, in bytes. A value out of range raises ValueError.
"""

    __slots__ = ("__weakref__",)

    def _values(self) -> tuple[Any, ...]:
        return tuple(getattr(self, field) for field in _FIELDS)

    def __eq__(self, other: object) -> bool:
        return self._values() == other._values() if isinstance(other, LaunchConfig) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._values())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._values()

    def __repr__(self) -> str:
        return f"LaunchConfig({', '.join(f'{field}={getattr(self, field)!r}' for field in _FIELDS)})"
