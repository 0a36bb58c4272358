import inspect
import pickle

import numpy as np
import pytest

from cupola.core import LaunchConfig


@pytest.mark.parametrize(
    ("grid", "expected"),
    [
        (4, (4, 1, 1)),
        (np.int64(4), (4, 1, 1)),
        (np.array(4), (4, 1, 1)),
        ([2, 2], (2, 2, 1)),
        (np.arange(1, 4), (1, 2, 3)),
    ],
)
def test_a_dimension_is_one_to_three_integers(grid, expected):
    assert LaunchConfig(grid=grid, block=1).grid == expected


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *[("grid", value) for value in (2**32 + 1, 0, -1, 1.0, None, (), (1, 1, 1, 1), "1", (1, 2**70))],
        ("block", 0),
        ("cluster", 0),
        ("shmem_size", -1),
        ("shmem_size", 2**32),
        ("cluster_scheduling_policy_preference", "FAST"),
    ],
)
def test_a_bad_value_is_refused_when_given_and_when_assigned(field, value):
    with pytest.raises(ValueError, match=field):
        LaunchConfig(**{"grid": 1, "block": 1, field: value})
    config = LaunchConfig(grid=1, block=1)
    with pytest.raises(ValueError, match=field):
        setattr(config, field, value)
    assert config == LaunchConfig(grid=1, block=1)


def test_a_config_is_a_value():
    config = LaunchConfig(2, 2, 32, 8, True, True, "SPREAD", -1)
    assert {config: 1}[pickle.loads(pickle.dumps(config))] == 1
    assert eval(repr(config)) == config != LaunchConfig(2, 2, 32)
    assert list(inspect.signature(LaunchConfig).parameters)[:4] == ["grid", "cluster", "block", "shmem_size"]
