"""A call through the entry of a discarded version still hands its arguments over."""

import enum

log = print


class Color(enum.Enum):
    RED = 0
class Noisy:
    def __init__(self, n):
        self.n = n
    def __del__(self):
        log(self.n)
def func0(int3, color0, heap1, noisy0):
    for noisy0 in [Noisy(6), Noisy(int3 & 65535)]:
        for noisy0 in [Noisy(6), Noisy(int3 - 1)]:
            pass
    return Color.RED
def main(t, int0, color1, int3, heap1, noisy1, int2, deque0, color0, heap0, noisy0, deque1, float0, int1):
    int0 % 2 ** 61
    for int3 in deque0:
        int2 = func0(int3=1, color0=1, heap1=heap0, noisy0=Noisy(1))
    return [int0, color1, int3, heap1, noisy1, int2, deque0, color0, heap0, noisy0, deque1, float0, int1]
int0 = 4
color1 = 1
int3 = 5
heap1 = 1
noisy1 = 1
int2 = 12345
deque0 = [1, 2, 3]
color0 = 1
heap0 = 1
noisy0 = 1
deque1 = 1
float0 = 0.1
int1 = 12345
state = [int0, color1, int3, heap1, noisy1, int2, deque0, color0, heap0, noisy0, deque1, float0, int1]
for t in range(18):
    state = main(t, *state)
