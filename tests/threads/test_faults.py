"""A kernel that faults on a real GPU, which ends its context for good."""

import json

import pytest

from .children import child

pytestmark = [pytest.mark.gpu, pytest.mark.faults]

FAULT = """
import gc, json, warnings
warnings.simplefilter("always")
graph, event = graph_of(store, cell, 1), stream.record()
many = [(device.allocate(64, stream=stream), device.create_stream(), device.create_event()) for _ in range(50)]
many += [graph_of(store, cell, 1), DeviceMemoryResource(device, {}), LegacyPinnedMemoryResource().allocate(4)]
launch(stream, one, store, 8, 1)
"""


def explains(message):
    words = "CUDA_ERROR_ILLEGAL_ADDRESS", "earlier kernel", "context is lost", "lineinfo", "compute-sanitizer"
    return all(word in message for word in words)


def test_each_later_call_explains_the_fault_and_releases_warn_at_most_once():
    uses = [
        "stream.sync()",
        "device.sync()",
        "event.is_done",
        "launch(stream, one, store, cell, 1)",
        "device.allocate(4, stream=stream)",
        "read()",
        "graph.launch(stream)",
        "host_launch(stream, print)",
        "device.create_stream()",
    ]
    code = """
for use in json.loads(sys.argv[1]):
    try:
        print(use, "gave", eval(use))
    except CUDAError as error:
        print(error)
del many
gc.collect()
"""
    done = child(FAULT + code, json.dumps(uses), check=False)
    assert done.returncode == 0, done.stderr
    assert [explains(line) for line in done.stdout.splitlines()] == [True] * len(uses), done.stdout
    assert done.stderr.count("Warning") <= 1 and "Traceback" not in done.stderr, done.stderr


def test_a_fault_that_nobody_waits_for_is_told_by_one_warning():
    done = child(FAULT + "time.sleep(1); del many; gc.collect()", check=False)
    assert done.returncode == 0 and done.stderr.count("CUDAWarning:") == 1, done.stderr
    assert explains(done.stderr)


def test_a_fault_that_is_not_caught_ends_the_program_with_one_traceback():
    done = child(FAULT + "host_launch(stream, int); stream.sync()", check=False)
    assert done.returncode == 1 and done.stderr.count("Traceback") == 1, done.stderr
    assert explains(done.stderr.splitlines()[-1]) and "Warning" not in done.stderr
