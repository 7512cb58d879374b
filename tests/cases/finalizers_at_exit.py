"""Finalizers run in their usual order at exit."""

import gc
import os
import sys


class Named:
    def __init__(self, number):
        self.number, self.cycle = number, self

    def __del__(self, write=os.write):
        write(1, b"%d " % self.number)


gc.set_threshold(10**9)
named = [Named(i) for i in range(8)]
sys.early = [[named[5], named[1]], named[7], {1: (named[0], [named[3]])}]
sys.early += [named[6], [[named[2]]], named[4]]
# With several roots, the moments of earlier collections would decide the order.
del named
