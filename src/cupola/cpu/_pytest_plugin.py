"""Adds `--cuda-driver` to pytest. Every pytest run imports this, so it imports nothing."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("cupola").addoption(
        "--cuda-driver", choices=("gpu", "cpu"), help="where Cupola runs kernels; sets CUPOLA_DRIVER"
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This early, because a conftest.py may already use the driver."""
    if chosen := early_config.known_args_namespace.cuda_driver:
        os.environ["CUPOLA_DRIVER"] = chosen


def pytest_report_header() -> list[str]:
    return ["cupola: kernels run on the CPU device"] if os.environ.get("CUPOLA_DRIVER") == "cpu" else []
