"""Turn noisy sonar pings into a picture of the seabed and pick out the wreckage."""

import math
import random
import zlib
from array import array

PINGS = 600
SAMPLES = 1440
DECIMATION = 3
WIDTH = SAMPLES // DECIMATION
CHIRP = array("d", (math.sin(0.5 * i + 0.07 * i * i) for i in range(13)))


def record(rng):
    """Return the raw recording: 16-bit samples, one ping after another."""
    wrecks = [
        (rng.randrange(PINGS), rng.randrange(40, SAMPLES - 60), rng.randint(4, 12))
        for _ in range(40)
    ]
    samples = array("h")
    for ping in range(PINGS):
        trace = array("h", (300 + int(900 * (rng.random() - 0.5)) for _ in range(SAMPLES)))
        for centre, distance, extent in wrecks:
            if abs(ping - centre) <= extent:
                for echo in range(distance, distance + 3 * extent, 7):
                    for i, level in enumerate(CHIRP):
                        trace[echo + i] += int(1400 * level)
        samples.extend(trace)
    return samples.tobytes()


def remove_offset(trace):
    out = array("d", [0.0]) * len(trace)
    previous, state = trace[0], 0.0
    for i, sample in enumerate(trace):
        state = sample - previous + 0.95 * state
        previous = sample
        out[i] = state
    return out


def matched_filter(trace):
    out = array("d", [0.0]) * len(trace)
    for i in range(len(trace) - len(CHIRP)):
        total = 0.0
        for k, weight in enumerate(CHIRP):
            total += trace[i + k] * weight
        out[i] = total
    return out


def envelope(trace, row):
    level = 0.0
    for i, sample in enumerate(trace):
        level = max(abs(sample), level * 0.85)
        if i % DECIMATION == 0:
            row[i // DECIMATION] = min(255, int(level / 45))


def despeckle(image):
    source = memoryview(image)
    out = bytearray(image)
    for y in range(1, PINGS - 1):
        above, here, below = (source[r * WIDTH : (r + 1) * WIDTH] for r in (y - 1, y, y + 1))
        for x in range(1, WIDTH - 1):
            window = [*above[x - 1 : x + 2], *here[x - 1 : x + 2], *below[x - 1 : x + 2]]
            window.sort()
            out[y * WIDTH + x] = window[4]
    return out


def stand_out(image, radius=15, margin=35):
    """Mark the pixels that are clearly brighter than their surroundings."""
    stride = WIDTH + 1
    sums = array("I", [0]) * (stride * (PINGS + 1))
    for y in range(PINGS):
        running = 0
        for x in range(WIDTH):
            running += image[y * WIDTH + x]
            sums[(y + 1) * stride + x + 1] = sums[y * stride + x + 1] + running
    mask = bytearray(len(image))
    for y in range(PINGS):
        top, bottom = max(0, y - radius), min(PINGS, y + radius + 1)
        for x in range(WIDTH):
            left, right = max(0, x - radius), min(WIDTH, x + radius + 1)
            total = sums[bottom * stride + right] - sums[bottom * stride + left]
            total -= sums[top * stride + right] - sums[top * stride + left]
            if image[y * WIDTH + x] > total // ((bottom - top) * (right - left)) + margin:
                mask[y * WIDTH + x] = 1
    return mask


def morph(mask, combine):
    out = bytearray(len(mask))
    for y in range(1, PINGS - 1):
        for i in range(y * WIDTH + 1, (y + 1) * WIDTH - 1):
            out[i] = combine(mask[i], mask[i - 1], mask[i + 1], mask[i - WIDTH], mask[i + WIDTH])
    return out


def contacts(mask):
    mask = bytearray(mask)
    while (start := mask.find(1)) >= 0:
        mask[start] = 0
        pending, area = [start], 0
        while pending:
            i = pending.pop()
            area += 1
            for near in (i - 1, i + 1, i - WIDTH, i + WIDTH):
                if mask[near]:
                    mask[near] = 0
                    pending.append(near)
        yield area, divmod(start, WIDTH)


def main():
    recording = memoryview(record(random.Random(1912))).cast("h")
    image = bytearray(PINGS * WIDTH)
    canvas = memoryview(image)
    for ping in range(PINGS):
        trace = remove_offset(recording[ping * SAMPLES : (ping + 1) * SAMPLES])
        envelope(matched_filter(trace), canvas[ping * WIDTH : (ping + 1) * WIDTH])
    image = despeckle(image)
    mask = stand_out(image)
    for combine in (max, min, min, max):
        mask = morph(mask, combine)
    found = sorted(contacts(mask), reverse=True)
    print(f"{WIDTH}x{PINGS} picture, checksum {zlib.adler32(image):08x}, {len(found)} contacts")
    for area, (ping, distance) in found[:4]:
        print(f"  {area} pixels from ping {ping} at range {distance}")


if __name__ == "__main__":
    main()
