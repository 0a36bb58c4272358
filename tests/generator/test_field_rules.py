import shutil

import pytest

from generator import model, tables

pytestmark = pytest.mark.line(12, 13)


@pytest.mark.parametrize(
    ("function", "rule", "message"),
    [
        (
            "nvmlDeviceGetUtilizationRates",
            'utilization = "get load"',
            "has no number, handle or text called 'load'",
        ),
        (
            "nvmlDeviceGetDynamicPstatesInfo",
            'pDynamicPstatesInfo = "get utilization"',
            "called 'utilization'",
        ),
        ("nvmlDeviceGetIndex", 'index = "set value"', "'unsigned int' is not a struct"),
    ],
)
def test_a_rule_for_a_field_that_cannot_be_passed_fails_generation(tmp_path, function, rule, message):
    folder = shutil.copytree(model.MODEL, tmp_path / "model")
    (folder / "overrides" / "nvml-planted.toml").write_text(f"[arguments.{function}]\n{rule}\n")
    with pytest.raises(model.GenerationError, match=message):
        tables.build(folder, "nvml")
