"""NVML's read-only queries on a real driver."""

import pytest
from bindings import nvml_queries

from cupola.bindings import nvml


@pytest.mark.gpu
def test_every_read_only_query_agrees_with_upstream():
    answered, mismatches = nvml_queries.mismatches()
    assert not mismatches, "\n".join(mismatches)
    assert answered > 60


@pytest.mark.gpu
def test_the_gsp_firmware_is_of_the_drivers_version():
    nvml.init_v2()
    try:
        version = nvml.device_get_gsp_firmware_version(nvml.device_get_handle_by_index_v2(0))
        assert version == nvml.system_get_driver_version()
    except nvml.NotSupportedError:
        pytest.skip("this GPU runs no GSP firmware")
    finally:
        nvml.shutdown()
