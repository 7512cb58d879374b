"""Loops that would go wrong on vectors if one of the vectors' assumptions went unchecked."""

import ctypes
import mmap
from array import array


def beyond_a_narrowed_range(a, out):
    count = 0
    for i in range(len(a)):
        if a[i] // 1000 > 1_000_000:
            count += 1
    for i in range(len(a)):
        out[i] = a[i] * 3 > 10**10
    return count, sum(out)


def beyond_a_small_invariant(a, k, out):
    for i in range(len(a)):
        out[i] = a[i] + k > 20000
    return sum(out)


def is_rising(a):
    top, rising = -1, True
    for i in range(len(a)):
        if a[i] > top:
            top = a[i]
        else:
            rising = False
    return rising, top


class Token:
    def __init__(self, out):
        self.out = out

    def __del__(self):
        stored.append(self.out.count(1))


def drop_in_mid_loop(a, out):
    token = Token(out)
    for i in range(len(a)):
        out[i] = 1
        if a[i]:
            token = None
    return token


def string_length(pointer):
    i = 0
    while pointer[i] != 0:
        i += 1
    return i


def padded(pointer, count, out):
    for i in range(len(out)):
        out[i] = pointer[i] if i < count else 0
    return out.count(0)


for _ in range(5):
    print(beyond_a_narrowed_range(array("q", [10**12, 5] * 5000), bytearray(10000)))
    print(beyond_a_small_invariant(bytes(range(256)) * 40, 19900, bytearray(10240)))

for _ in range(300):
    is_rising(array("i", [i // 2 for i in range(1000)]))
print(is_rising(array("i", [*range(500), 498, *range(501, 1000)])))

stored = []
for turn in range(40):
    marks = bytearray(1000)
    marks[100] = 1
    if turn < 30:
        marks[3:900:2] = b"\1" * 449
    drop_in_mid_loop(marks, bytearray(1000))
print(stored)

# The page after the text cannot be read.
pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
pages[: mmap.PAGESIZE - 1] = b"x" * (mmap.PAGESIZE - 1)
start = ctypes.addressof(ctypes.c_char.from_buffer(pages))
ctypes.CDLL(None).mprotect(ctypes.c_void_p(start + mmap.PAGESIZE), mmap.PAGESIZE, 0)
for skip in range(10):
    text = ctypes.cast(start + skip, ctypes.POINTER(ctypes.c_ubyte))
    print(string_length(text), padded(text, 100, bytearray(9000)))
