"""Weak references have their callbacks called in the usual order at exit."""

import ctypes
import functools
import gc
import os
import sys
import weakref


class Node:
    def __init__(self):
        self.cycle = self


gc.set_threshold(10**9)
nodes = [Node() for _ in range(4)]
sys.early = [[nodes[3], nodes[1]], {1: (nodes[0], [nodes[2]])}]
# The references outlive this module, and do not keep it alive.
note = eval("lambda write, i, _: write(1, b'%d ' % i)", {"__builtins__": {}})
watchers = [
    weakref.ref(node, functools.partial(note, os.write, i))
    for i, node in enumerate(nodes)
]
ctypes.pythonapi.Py_IncRef(ctypes.py_object(watchers))
# With several roots, the moments of earlier collections would decide the order.
del nodes
