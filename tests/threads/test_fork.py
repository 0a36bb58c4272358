"""A process that forks after it has started CUDA."""

import json

import pytest
from support import run_python

from .children import child

USES = {
    "launch": "launch(stream, one, store, cell, 2)",
    "launch on the default stream": "launch(device.default_stream, one, store, cell, 2)",
    "allocate": "device.allocate(4, stream=stream)",
    "allocate pinned": "LegacyPinnedMemoryResource().allocate(4)",
    "make a pool": "DeviceMemoryResource(device, {})",
    "fill": "cell.fill(0, stream=stream)",
    "copy": "read()",
    "export": "cell.__dlpack__()",
    "free": "spare.close()",
    "make a stream": "device.create_stream()",
    "make an event": "device.create_event()",
    "record": "stream.record(event)",
    "ask an event": "event.is_done",
    "wait for an event": "event.sync()",
    "wait for a stream": "stream.sync()",
    "wait for the device": "device.sync()",
    "choose the device": "Device(0).set_current()",
    "find the device": "Device()",
    "host function": "host_launch(stream, print)",
    "launch a graph": "graph.launch(stream)",
    "capture a graph": "stream.create_graph_builder().begin_building()",
    "define a graph": "GraphDefinition()",
    "load a kernel": "ObjectCode.from_cubin(code.code).get_kernel('store')",
    "a function used before": "driver.cuCtxGetCurrent()",
    "a function not used before": "driver.cuCtxGetLimit(0)",
    "initialize again": "driver.cuInit(0)",
}


@pytest.fixture(scope="module")
def outcomes():
    done = child(
        """
        import gc, json, signal, warnings
        from cupola.core.graph import GraphDefinition
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        graph, event, spare = graph_of(store, cell, 7), stream.record(), device.allocate(4, stream=stream)
        launch(stream, one, store, cell, 1)
        host_launch(stream, int)
        stream.sync()
        faulthandler.cancel_dump_traceback_later()  # the child would wait for its thread
        signal.alarm(25)
        if not (pid := os.fork()):
            signal.alarm(20)
            said = {}
            for name, use in json.loads(sys.argv[1]).items():
                try:
                    said[name] = f"gave {eval(use)!r}"
                except CUDAError as error:
                    said[name] = str(error)
            print(json.dumps(said))
            del graph, event, cell, stream
            gc.collect()
            sys.exit()
        status, before = os.waitpid(pid, 0)[1], read()
        graph.launch(stream)
        spare.fill(0, stream=stream)
        print(json.dumps([status, before, read()]))
        """,
        json.dumps(USES),
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_every_use_in_the_child_names_fork_and_suggests_spawn(outcomes):
    assert outcomes[0].keys() == USES.keys()
    assert {use: said for use, said in outcomes[0].items() if "fork" not in said or "spawn" not in said} == {}


def test_the_child_exits_quietly_and_the_parent_keeps_its_memory_and_graphs(outcomes):
    assert outcomes[-1] == [0, 1, 7]


def test_a_child_forked_before_cuda_starts_can_use_it_even_if_another_thread_was_making_a_type():
    code = """
        import os, signal, threading, warnings
        from cupola.bindings._library import library
        from cupola.core import Device
        warnings.simplefilter("ignore", DeprecationWarning)
        thread = threading.Thread(target=library("driver")._lock.acquire)
        thread.start(), thread.join()
        if not (pid := os.fork()):
            signal.alarm(20)
            Device(0).set_current()
            Device(0).create_stream().sync()
        else:
            print(os.waitpid(pid, 0)[1])
    """
    assert run_python(code).stdout == "0\n"
