"""Finalizers run in their usual order at exit."""

import os
import sys


class Named:
    def __init__(self, number):
        self.number, self.cycle = number, self

    def __del__(self, write=os.write):
        write(1, b"%d " % self.number)


named = [Named(i) for i in range(8)]
sys.early = [[named[5], named[1]], named[7], {1: (named[0], [named[3]])}]
os.late = [named[6], [[named[2]]], named[4]]
