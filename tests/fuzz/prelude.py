"""The names that every generated program starts with.

A stand-alone test gets a copy of the statements here that it needs, so each binds one name.
"""
# ruff: noqa: F401

import abc
import array
import bisect
import builtins
import collections
import contextlib
import ctypes
import dataclasses
import enum
import functools
import gc
import heapq
import itertools
import math
import operator
import random
import re
import sys
import types
import weakref

import numpy

emit = print

# The references to these are counted before and after a program.
BIG = int("1234567890123")
REAL = float("2.75")
TEXT = "".join(["to", "ken", "!"])
THING = frozenset([7])

INF = float("inf")
NAN = float("nan")


class Int(int):
    pass


class Float(float):
    pass


class Str(str):
    pass


class List(list):
    pass


class Contrary(int):
    """An int whose operators no fast path may stand in for."""

    def __add__(self, other):
        return 41

    def __rsub__(self, other):
        return 42

    def __lt__(self, other):
        return True

    def __bool__(self):
        return False


class Fuse:
    def __init__(self, action):
        self.action = action

    def __del__(self):
        self.action()


def log(*values):
    text = repr(values)
    emit(re.sub(r" at 0x\w+", "", text) if " at 0x" in text else text)


def report(error):
    """Log an exception with its traceback's positions, and likewise those that led to it."""
    for _ in range(4):
        places = []
        entry = error.__traceback__
        while entry:
            code = entry.tb_frame.f_code
            position = next(itertools.islice(code.co_positions(), entry.tb_lasti // 2, None))
            places.append((code.co_name, entry.tb_lineno, position))
            entry = entry.tb_next
        log(type(error).__name__, str(error), error.__suppress_context__, places)
        error = error.__cause__ or error.__context__
        if error is None:
            break


def staged(count, action):
    """An iterator, all in C, whose item number `count` comes from calling `action`."""
    idle = itertools.repeat
    return itertools.chain(idle(None, count), map(operator.call, [action]), idle(None))


def fused(index, action):
    """A list whose item at `index` calls `action` when it is released."""
    return [Fuse(action if i == index else int) for i in range(index + 1)] + [None] * 32
