"""Estimate festival attendance from wristband scans with small probabilistic sketches."""

import math
from collections import Counter

MASK32 = 0xFFFFFFFF
MASK64 = 0xFFFFFFFFFFFFFFFF
PRIME = (1 << 61) - 1
SCANS_PER_DAY = 37000


class Pcg32:
    def __init__(self, seed, stream=1):
        self.state = 0
        self.increment = (stream << 1 | 1) & MASK64
        self.next32()
        self.state = (self.state + seed) & MASK64
        self.next32()

    def next32(self):
        old = self.state
        self.state = (old * 6364136223846793005 + self.increment) & MASK64
        shifted = (((old >> 18) ^ old) >> 27) & MASK32
        turn = old >> 59
        return (shifted >> turn | shifted << (-turn & 31)) & MASK32

    def next64(self):
        return self.next32() << 32 | self.next32()

    def below(self, limit):
        return self.next32() * limit >> 32


def mix64(value):
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & MASK64
    value = (value ^ value >> 27) * 0x94D049BB133111EB & MASK64
    return value ^ value >> 31


def fingerprint(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = ((value ^ byte) * 0x100000001B3) & MASK64
    return mix64(value)


def wristband(number):
    serial = (number * 48271 + 12345) % 2147483647
    check = 98 - serial * 100 % 97
    return f"{serial:010d}{check:02d}".encode()


class BloomFilter:
    def __init__(self, bits, probes):
        self.bits = bits
        self.probes = probes
        self.words = [0] * ((bits + 31) // 32)

    def add(self, key):
        """Record key, and say whether it seemed to be new."""
        position, stride = key & MASK32, key >> 32 | 1
        new = False
        for _ in range(self.probes):
            index, bit = divmod(position % self.bits, 32)
            if not self.words[index] >> bit & 1:
                self.words[index] |= 1 << bit
                new = True
            position = (position + stride) & MASK32
        return new


class HyperLogLog:
    def __init__(self, precision):
        self.precision = precision
        self.registers = [0] * (1 << precision)

    def add(self, key):
        index = key >> (64 - self.precision)
        rest = (key << self.precision) & MASK64
        self.registers[index] = max(self.registers[index], 65 - rest.bit_length())

    def estimate(self):
        m = len(self.registers)
        harmonic = math.fsum(2.0**-rank for rank in self.registers)
        return round(0.7213 / (1 + 1.079 / m) * m * m / harmonic)


class CountMin:
    def __init__(self, width, depth, rng):
        self.width = width
        self.rows = [[0] * width for _ in range(depth)]
        self.salts = [(rng.next64() % PRIME, rng.next64() % PRIME) for _ in range(depth)]

    def columns(self, key):
        return [(a * key + b) % PRIME % self.width for a, b in self.salts]

    def add(self, key):
        for row, column in zip(self.rows, self.columns(key), strict=True):
            row[column] += 1

    def count(self, key):
        return min(row[c] for row, c in zip(self.rows, self.columns(key), strict=True))


def signature(keys, seeds):
    smallest = [MASK32] * len(seeds)
    for key in keys:
        for i, seed in enumerate(seeds):
            x = (key ^ seed) & MASK32
            x = (x ^ x >> 16) * 0x85EBCA6B & MASK32
            x ^= x >> 13
            if x < smallest[i]:
                smallest[i] = x
    return smallest


def main():
    rng = Pcg32(2718, stream=9)
    seeds = [rng.next32() for _ in range(16)]
    gate, crowd, visits = BloomFilter(300007, 5), HyperLogLog(10), CountMin(4093, 4, rng)
    exact = Counter()
    first_timers = 0
    previous = None
    for day in range(4):
        today = set()
        for _ in range(SCANS_PER_DAY):
            key = fingerprint(wristband(day * 900 + rng.below(rng.below(25000) + 1)))
            first_timers += gate.add(key)
            crowd.add(key)
            visits.add(key)
            exact[key] += 1
            today.add(key)
        current = signature(today, seeds)
        if previous:
            shared = sum(a == b for a, b in zip(previous, current, strict=True))
            print(f"day {day + 1}: {shared / len(seeds):.0%} like the day before")
        previous = current
    print(f"visitors: {len(exact)} exact, {first_timers} by filter, {crowd.estimate()} by sketch")
    for key, count in exact.most_common(3):
        print(f"{key:016x}: {count} scans, estimated {visits.count(key)}")


if __name__ == "__main__":
    main()
