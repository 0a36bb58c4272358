"""Runs a program that forks, faults or exits in a process of its own."""

import textwrap

from support import run_python

_START = '''
import faulthandler, os, sys, threading, time
faulthandler.enable()
faulthandler.dump_traceback_later(25, exit=True)
from cupola.bindings.checked import driver
from cupola.core import *

device = Device(0)
device.set_current()
stream, one = device.create_stream(), LaunchConfig(grid=1, block=1)
code = Program("""
__global__ void store(int *cell, int value) { *cell = value; }
__device__ long long now() { long long ns; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)); return ns; }
__global__ void spin(long long ns) { for (long long end = now() + ns; now() < end;) {} }
""", "c++").compile("cubin")
store, spin = code.get_kernel("store"), code.get_kernel("spin")
cell = device.allocate(4, stream=stream)

def read():
    return int.from_bytes(cell.copy_to(bytearray(4), stream=stream), "little")

def graph_of(kernel, *args, then=None):
    builder = device.create_graph_builder().begin_building()
    launch(builder, one, kernel, *args)
    if then:
        builder.callback(then)
    return builder.end_building().complete()
'''


def child(code, *arguments, check=True):
    """`code` starts with a device, a stream, a cell and two kernels. One that hangs is ended."""
    return run_python(_START + textwrap.dedent(code), *arguments, check=check)
