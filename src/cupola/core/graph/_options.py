"""The options of instantiation and of DOT output."""

from dataclasses import dataclass, fields
from typing import Any

from .._base.driver import driver


@dataclass
class GraphCompleteOptions:
    """`auto_free_on_launch` frees what the last launch left allocated. `upload_stream` gets the upload at
    once. `device_launch` lets kernels launch the graph. `use_node_priority` overrules the stream's."""

    auto_free_on_launch: bool = False
    upload_stream: Any = None
    device_launch: bool = False
    use_node_priority: bool = False

    def _to_flags(self) -> int:
        wanted = (
            self.auto_free_on_launch,
            self.upload_stream is not None,
            self.device_launch,
            self.use_node_priority,
        )
        return sum(1 << bit for bit, is_set in enumerate(wanted) if is_set)  # CUgraphInstantiate_flags


@dataclass
class GraphDebugPrintOptions:
    """What a DOT file shows besides nodes and edges. `verbose` is all of it."""

    verbose: bool = False
    runtime_types: bool = False
    kernel_node_params: bool = False
    memcpy_node_params: bool = False
    memset_node_params: bool = False
    host_node_params: bool = False
    event_node_params: bool = False
    ext_semas_signal_node_params: bool = False
    ext_semas_wait_node_params: bool = False
    kernel_node_attributes: bool = False
    handles: bool = False
    mem_alloc_node_params: bool = False
    mem_free_node_params: bool = False
    batch_mem_op_node_params: bool = False
    extra_topo_info: bool = False
    conditional_node_params: bool = False

    def _to_flags(self) -> int:
        names = (field.name for field in fields(GraphDebugPrintOptions) if getattr(self, field.name))
        return sum(driver.CUgraphDebugDot_flags[f"CU_GRAPH_DEBUG_DOT_FLAGS_{name.upper()}"] for name in names)
