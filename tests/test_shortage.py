"""ktjit's own allocations and its changes of page protection may fail, and the program goes on."""

import functools
import os
import subprocess

import pytest

from tests.support import run

# Preloaded, it makes one function fail on every call after the first few, or on some of them.
SABOTEUR = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

long failures;

static int fails(const char* name) {
  static long calls;
  if (strcmp(name, getenv("FAIL")) || ++calls <= atol(getenv("FAIL_AFTER"))) return 0;
  if (calls % atol(getenv("FAIL_EVERY"))) return 0;
  errno = ENOMEM;
  return ++failures;
}

static void* next(const char* name) {
  return dlsym(dlopen("libmimalloc.so.2", RTLD_NOW) ?: dlopen("libmimalloc.so.3", RTLD_NOW), name);
}

int mprotect(void* start, size_t size, int access) {
  if (access & PROT_EXEC && fails("mprotect")) return -1;
  return ((int (*)(void*, size_t, int))dlsym(RTLD_NEXT, "mprotect"))(start, size, access);
}

void* mi_malloc(size_t size) {
  return fails("arena") ? NULL : ((void* (*)(size_t))next("mi_malloc"))(size);
}

void* mi_malloc_aligned(size_t size, size_t alignment) {
  if (fails("lasting")) return NULL;
  return ((void* (*)(size_t, size_t))next("mi_malloc_aligned"))(size, alignment);
}
"""

PROGRAM = """
import ctypes, ktjit

class Point:
    def __init__(self, x):
        self.x = x

def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

total = 0
for step in range(12):
    exec("def walk(n): return sum(Point(i).x + fib(i % 9) + step for i in range(n))")
    total += walk(1500)
"""
VERDICT = 'print(total, ctypes.c_long.in_dll(ctypes.CDLL(None), "failures").value > 0)'


@functools.cache
def expected():
    return run(PROGRAM + "print(total)", "0").stdout.strip()


@pytest.fixture(scope="module")
def saboteur(tmp_path_factory):
    library = tmp_path_factory.mktemp("saboteur") / "saboteur.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(command, input=SABOTEUR, text=True, check=True)
    return f"{os.environ.get('LD_PRELOAD', '')} {library}"


@pytest.mark.parametrize(
    ("function", "after", "every"),
    [
        *[(function, 1, every) for function in ("mprotect", "arena") for every in (1, 3)],
        *[("lasting", after, every) for after in range(40, 640, 75) for every in (1, 37)],
    ],
)
def test_a_failure_while_compiling_loses_nothing(saboteur, function, after, every):
    settings = {"LD_PRELOAD": saboteur, "FAIL": function, "FAIL_AFTER": after, "FAIL_EVERY": every}
    assert run(PROGRAM + VERDICT, "1", settings).stdout.split() == [expected(), "True"]
