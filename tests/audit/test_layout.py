"""The model, and the classes made from it, against the C compiler."""

import copy

from . import layout
from .entries import table_of
from .header import declarations


def test_the_compiler_confirms_everything_in_the_model(library, line, header_of):
    assert layout.audit(library, line, header_of(library, line), declarations(library, line)) == []


def test_classes_and_constants_have_the_layouts_and_values_of_the_header(library, line, problems):
    assert problems("classes", library, line) == []


PLANTED = [  # in which declaration, where, what; and what the audit must say
    ("CUlaunchConfig_st", ("fields", 8, 2), 48, "CUlaunchConfig_st.attrs: offset"),
    ("CUlaunchConfig_st", ("fields", 0, 1), "int", "CUlaunchConfig_st.gridDimX: type"),
    ("CUuuid_st", ("size",), 32, "CUuuid_st: size"),
    ("CUtensorMap_st", ("align",), 8, "CUtensorMap_st: alignment"),
    ("CUmemFabricHandle_st", ("fields",), [], "CUmemFabricHandle_st.data: not in the model"),
    ("CUresult", ("members", "CUDA_ERROR_NOT_READY"), 601, "CUDA_ERROR_NOT_READY: value"),
    ("CU_IPC_HANDLE_SIZE", ("value",), 32, "CU_IPC_HANDLE_SIZE: value"),
    ("CUdeviceptr_v2", ("type",), "unsigned int", "CUdeviceptr_v2: type"),
    ("cuMemAlloc", ("args", 1, 1), "unsigned int", "cuMemAlloc: prototype"),
    ("cuMemcpyHtoD", ("per_thread_symbol",), "cuMemcpyHtoD_v2", "cuMemcpyHtoD: per-thread symbol"),
    ("cuMemcpyDtoH", ("symbol",), "cuMemcpyDtoH", "cuMemcpyDtoH: symbol"),
]


def test_each_fault_planted_in_the_model_is_found(header_of):
    faulty = copy.deepcopy(declarations("driver", 13))
    for name, (*path, last), value, _ in PLANTED:
        place = next(declaration for declaration in faulty if declaration["name"] == name)
        for step in path:
            place = place[step]
        assert place[last] != value
        place[last] = value
    unreached = {"cuMemcpyHtoD_v2_ptds: not in the model", "cuMemcpyDtoH_v2: not in the model"}
    found = layout.audit("driver", 13, header_of("driver", 13), faulty)
    assert set(found) == {message for *_, message in PLANTED} | unreached


def test_faults_planted_in_the_classes_are_found(problems):
    name, table = "CUlaunchConfig_st", table_of("driver", 13)
    kind, size, align, (x, y, z, *rest) = table[name]
    fields = ((x[0], y[1], x[2]), y, (*z[:2], ("int", 2, False)), *rest)
    _, signed, members = table["CUctx_flags"]
    planted = {
        name: (kind, size, align, fields),
        "CUctx_flags": ("enum", signed, ((members[0][0], 77), *members[1:])),
        "CU_IPC_HANDLE_SIZE": ("constant", 32),
    }
    found = {problem.partition(":")[0] for problem in problems("classes", "driver", 13, planted)}
    assert found == {f"{name}.gridDimX", f"{name}.gridDimZ", members[0][0], "CU_IPC_HANDLE_SIZE"}
