"""Says what was asked for, and what there is, when an allocation runs out of memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ... import _engine
from ...bindings.checked import CUDAError, CUDAOutOfMemoryError
from .._base.driver import driver, entered, primary_context


@contextmanager
def explained(size: int, resource: Any, advice: str = "") -> Iterator[None]:
    """Goes around the calls that allocate `size` bytes for `resource`. `advice` is for other failures."""
    try:
        yield
    except CUDAError as error:
        _explain(error, size, resource)
        if advice and not isinstance(error, CUDAOutOfMemoryError):
            error.add_note(advice)
        raise


def _explain(error: BaseException, size: int, resource: Any) -> None:
    if not isinstance(error, CUDAOutOfMemoryError):
        return
    facts = [f"asked for {size:,} bytes" + (f" ({_amount(size)})" if size >= 1024 else "")]
    with suppress(CUDAError):  # the error at hand matters more than one in describing it
        if limit := getattr(resource, "_max_size", 0):
            pool = resource.attributes
            if pool.reserved_mem_current + size > limit:
                used = _amount(pool.used_mem_current)
                facts.append(f"the pool has a max_size of {_amount(limit)}, with {used} in use")
        facts.append(_supply(resource.device_id))
    error.args = ("; ".join([str(error), *facts]),)


def _supply(device: int) -> str:
    if device < 0:
        page = os.sysconf("SC_PAGE_SIZE")
        free, total = page * os.sysconf("SC_AVPHYS_PAGES"), page * os.sysconf("SC_PHYS_PAGES")
    else:
        with entered(primary_context(device)):
            free, total = driver.cuMemGetInfo()
    return f"{'the host' if device < 0 else f'device {device}'} has {_amount(free)} free of {_amount(total)}"


def _amount(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:,.2f} {'KMGT'[power - 1]}iB" if power else f"{size} bytes"


_engine.set_hooks(allocation_error=_explain)
