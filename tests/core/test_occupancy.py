"""Occupancy, and the launches that depend on blocks being resident together."""

import ctypes

import numpy as np
import pytest
from support import compiled, download, upload

from cupola.bindings.checked import driver
from cupola.core import CUDAError, LaunchConfig, ObjectCode, launch

SOURCE = """
    extern "C" __global__ void count(int *out, long long n) {
        extern __shared__ int unused[];
        long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
        if (i < n) out[i]++;
    }
    extern "C" __global__ void __launch_bounds__(96) narrow() {}"""
TOGETHER = """
    #include <cooperative_groups.h>
    namespace cg = cooperative_groups;
    extern "C" __global__ void reverse(int *staged, int *out) {
        auto grid = cg::this_grid();
        staged[grid.thread_rank()] = grid.thread_rank();
        grid.sync();
        out[grid.thread_rank()] = staged[grid.size() - 1 - grid.thread_rank()];
    }
    extern "C" __global__ void neighbour(int *out) {
        __shared__ int mine;
        auto cluster = cg::this_cluster();
        mine = blockIdx.x;
        cluster.sync();
        out[blockIdx.x] = *cluster.map_shared_rank(&mine, (cluster.block_rank() + 1) % cluster.num_blocks());
        cluster.sync();
    }
    // `early` waits a while for a sign from `late`, which can come only if the two overlap.
    extern "C" __global__ void early(volatile int *state) {
        asm volatile("griddepcontrol.launch_dependents;");
        for (long long start = clock64(); !state[0] && clock64() - start < 400000000;) {}
        state[1] = state[0] + 10;
    }
    extern "C" __global__ void late(volatile int *state) {
        state[0] = 1;
        __threadfence();
        asm volatile("griddepcontrol.wait;" ::: "memory");
        state[2] = state[1];
    }"""


@pytest.fixture
def kernel(device):
    """A fresh copy, whose limit on shared memory no other test has lifted."""
    return ObjectCode.from_ptx(compiled(SOURCE)._ptx).get_kernel("count")


@pytest.fixture
def hopper(device):
    if device.arch != "90":
        pytest.skip("the expected values are those of compute capability 9.0")


def test_occupancy_is_what_an_h100_reports(device, hopper, kernel):
    occupancy = kernel.occupancy
    shapes = [(32, 0), (96, 0), (100, 0), (256, 0), (256, 49152), (1024, 0), (2048, 0)]
    assert [occupancy.max_active_blocks_per_multiprocessor(*shape) for shape in shapes] == [
        32,
        21,
        16,
        8,
        4,
        2,
        0,
    ]
    best = occupancy.max_potential_block_size(0, 0)
    assert (best.min_grid_size, best.max_block_size) == (2 * device.properties.multiprocessor_count, 1024)
    assert occupancy.max_potential_block_size(0, 100).max_block_size == 64


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (lambda o: o.max_active_blocks_per_multiprocessor(256, 100_000), 2),
        (lambda o: o.max_potential_block_size(100_000, 0).max_block_size, 1024),
        (lambda o: o.max_potential_block_size(300_000, 0), (0, 0)),
        (
            lambda o: [o.available_dynamic_shared_memory_per_block(n, 256) for n in (1, 2, 8)],
            [232448, 116736, 29184],
        ),
    ],
)
def test_more_than_48_kib_counts_as_it_does_for_a_launch(hopper, kernel, question, answer):
    assert question(kernel.occupancy) == answer


def test_shared_memory_may_depend_on_the_block_size(kernel):
    in_c = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)(lambda threads: 300 * threads)
    by_driver = kernel.occupancy.max_potential_block_size(
        driver.CUoccupancyB2DSize(ctypes.cast(in_c, ctypes.c_void_p).value), 0
    )
    assert kernel.occupancy.max_potential_block_size(lambda threads: 300 * threads, 0) == by_driver
    config = kernel.config_for(10**6, shmem_size=lambda threads: 300 * threads)
    assert (config.block[0], config.shmem_size) == (by_driver.max_block_size, 300 * by_driver.max_block_size)
    with pytest.raises(ZeroDivisionError):
        kernel.config_for(5, shmem_size=lambda threads: 1 // 0)


@pytest.mark.parametrize("n", [0, 1, 33, np.int64(5000)])
def test_a_config_for_n_elements_covers_each_once(stream, kernel, n):
    out, config = upload(stream, np.zeros(n + 1, np.int32)), kernel.config_for(n, shmem_size=50_000)
    launch(stream, config, kernel, out, n)
    assert download(stream, out, np.int32).tolist() == [1] * n + [0]
    assert (config.grid[0] - 1) * config.block[0] < max(n, 1) and config.block[0] < n + 33


def test_a_config_respects_launch_bounds_and_refuses_the_impossible(kernel):
    assert compiled(SOURCE).get_kernel("narrow").config_for(10**6).block[0] <= 96
    config = kernel.config_for(2**40)
    assert config.grid[0] * config.block[0] >= 2**40
    for error, words, n, shared in [
        (ValueError, "several elements", 2**50, 0),
        (ValueError, "n is -1", -1, 0),
        (TypeError, "n must be an integer", 1e6, 0),
        (ValueError, "no block of count.* 300000 bytes", 5, 300_000),
    ]:
        with pytest.raises(error, match=words):
            kernel.config_for(n, shmem_size=shared)


@pytest.mark.gpu
def test_every_answer_and_attribute_is_upstreams(stream, hopper):
    upstream = pytest.importorskip("cuda.core")
    upstream.Device(0).set_current()
    code = compiled(TOGETHER)
    ours, theirs = (
        code.get_kernel("neighbour"),
        upstream.ObjectCode.from_cubin(code.code).get_kernel("neighbour"),
    )
    their_stream = upstream.Device(0).create_stream()
    for method, shape in [
        ("max_potential_cluster_size", {"grid": 8, "block": 64}),
        ("max_potential_cluster_size", {"grid": 8, "cluster": 2, "block": 64}),
        ("max_active_clusters", {"grid": 8, "cluster": (2, 2), "block": 64, "shmem_size": 20_000}),
    ]:
        expected = getattr(theirs.occupancy, method)(upstream.LaunchConfig(**shape), stream=their_stream)
        assert getattr(ours.occupancy, method)(LaunchConfig(**shape), stream=stream) == expected > 0
    names = [
        name for name in dir(theirs.attributes) if name[0] != "_" and name != "device_node_update_supported"
    ]
    assert len(names) == 16 and [getattr(ours.attributes, name) for name in names] == [
        getattr(theirs.attributes, name) for name in names
    ]
    assert (
        ours.occupancy.max_active_clusters(
            LaunchConfig(grid=8, cluster=2, block=64, shmem_size=100_000), stream=stream
        )
        > 0
    )


@pytest.mark.gpu
def test_a_cooperative_launch_synchronizes_as_many_blocks_as_fit(stream, hopper):
    kernel = compiled(TOGETHER).get_kernel("reverse")
    grid, block = kernel.occupancy.max_potential_block_size(0, 0)
    staged, out = (upload(stream, np.zeros(grid * block, np.int32)) for _ in range(2))
    launch(stream, LaunchConfig(grid=grid, block=block, is_cooperative=True), kernel, staged, out)
    assert np.array_equal(download(stream, out, np.int32), np.arange(grid * block)[::-1])
    with pytest.raises(CUDAError, match="TOO_LARGE"):
        launch(stream, LaunchConfig(grid=grid + 1, block=block, is_cooperative=True), kernel, staged, out)


@pytest.mark.gpu
def test_the_blocks_of_a_cluster_read_each_others_shared_memory(stream, hopper):
    out = upload(stream, np.zeros(12, np.int32))
    launch(stream, LaunchConfig(grid=3, cluster=4, block=1), compiled(TOGETHER).get_kernel("neighbour"), out)
    assert np.array_equal(
        download(stream, out, np.int32), np.roll(np.arange(12).reshape(3, 4), -1, axis=1).ravel()
    )


@pytest.mark.gpu
def test_a_dependent_launch_starts_before_the_kernel_ahead_of_it_ends(stream, hopper):
    early, late = map(compiled(TOGETHER).get_kernel, ("early", "late"))
    for overlaps in False, True:  # the first round also loads both kernels, which would wait for the device
        state = upload(stream, np.zeros(3, np.int32))
        launch(stream, LaunchConfig(grid=1, block=1), early, state)
        launch(stream, LaunchConfig(grid=1, block=1, programmatic_stream_serialization=overlaps), late, state)
        assert download(stream, state, np.int32).tolist() == [1, 10 + overlaps, 10 + overlaps]
