"""Synthesize a phone call, clean it up, squeeze it through a codec and decode the dialled keys."""

from array import array
from binascii import crc32
from math import cos, log10, pi, sin, sqrt

RATE = 8000
TONE = 1600
LOW, HIGH = (697, 770, 852, 941), (1209, 1336, 1477)
KEYPAD = "123456789*0#"


def dial(number):
    samples = array("h")
    hiss = 12345
    for key in number:
        row, column = divmod(KEYPAD.index(key), 3)
        for n in range(TONE):
            t = len(samples) / RATE
            hiss = (hiss * 1103515245 + 12345) & 0x7FFFFFFF
            level = 2500 * sin(2 * pi * 50 * t) + (hiss >> 20) - 1024
            if n < TONE * 3 // 4:
                level += 6000 * (sin(2 * pi * LOW[row] * t) + sin(2 * pi * HIGH[column] * t))
            samples.append(int(level))
    return samples


class HighPass:
    """A biquad section that keeps its state from block to block."""

    def __init__(self, cutoff, q=0.707):
        w = 2 * pi * cutoff / RATE
        alpha = sin(w) / (2 * q)
        self.b0 = self.b2 = (1 + cos(w)) / 2 / (1 + alpha)
        self.b1 = -2 * self.b0
        self.a1, self.a2 = -2 * cos(w) / (1 + alpha), (1 - alpha) / (1 + alpha)
        self.z1 = self.z2 = 0.0

    def process(self, block):
        for i, x in enumerate(block):
            y = self.b0 * x + self.z1
            self.z1 = self.b1 * x - self.a1 * y + self.z2
            self.z2 = self.b2 * x - self.a2 * y
            block[i] = round(y)


class Echo:
    def __init__(self, delay, feedback):
        self.line = array("d", bytes(8 * delay))
        self.cursor = 0
        self.feedback = feedback

    def process(self, block):
        for i in range(len(block)):
            wet = block[i] + self.feedback * self.line[self.cursor]
            self.line[self.cursor] = wet
            self.cursor = (self.cursor + 1) % len(self.line)
            block[i] = int(min(32767, max(-32768, wet)))


def low_pass(samples, taps=(-2, 0, 9, 18, 9, 0, -2)):
    out = array("h", bytes(2 * len(samples)))
    for i in range(len(taps), len(samples)):
        acc = 0
        for k, tap in enumerate(taps):
            acc += tap * samples[i - k]
        out[i] = acc >> 5
    return out


def compand(samples):
    """Eight bits a sample: a sign, three bits of exponent and four of mantissa."""
    packed = bytearray()
    for sample in samples:
        magnitude = min(abs(sample) + 132, 32767)
        exponent = magnitude.bit_length() - 8
        packed.append((sample < 0) << 7 | exponent << 4 | (magnitude >> exponent + 3) & 15)
    return packed


def expand(packed):
    raw = bytearray(2 * len(packed))
    samples = memoryview(raw).cast("h")
    for i, code in enumerate(packed):
        magnitude = (((code & 15) << 3) + 132 << (code >> 4 & 7)) - 132
        samples[i] = -magnitude if code & 128 else magnitude
    return samples


def goertzel(block, frequency):
    coefficient = 2 * cos(2 * pi * frequency / RATE)
    s1 = s2 = 0.0
    for sample in block:
        s1, s2 = sample + coefficient * s1 - s2, s1
    return s1 * s1 + s2 * s2 - coefficient * s1 * s2


def decode(samples):
    keys = ""
    for start in range(0, len(samples), TONE):
        block = samples[start + 200 : start + 1000]
        row = max(range(4), key=lambda i: goertzel(block, LOW[i]))
        column = max(range(3), key=lambda i: goertzel(block, HIGH[i]))
        keys += KEYPAD[row * 3 + column]
    return keys


def loudness(samples):
    return 20 * log10(sqrt(sum(s * s for s in samples) / len(samples)) / 32768)


if __name__ == "__main__":
    number = "".join(KEYPAD[n * n * 7 % 61 % 12] for n in range(450))
    call = dial(number)
    print(f"recorded {len(call) / RATE:.0f} s at {loudness(call):.2f} dB")
    effects = [HighPass(200), HighPass(200), Echo(delay=331, feedback=0.25)]
    for start in range(0, len(call), 512):
        for effect in effects:
            effect.process(memoryview(call)[start : start + 512])
    packed = compand(low_pass(call))
    received = expand(packed)
    print(f"sent {len(packed)} bytes, crc {crc32(packed):08x}, {loudness(received):.2f} dB")
    heard = decode(received)
    print(heard[:60], "correct" if heard == number else "garbled")
