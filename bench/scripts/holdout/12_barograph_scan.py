"""Recover the pressure curve from a stained scan of a barograph's paper chart."""

import math
import random
from array import array

WIDTH, HEIGHT = 6000, 240


def true_curve(x):
    return HEIGHT / 2 + 42 * math.sin(x / 83) + 17 * math.sin(x / 23 + 1)


def scan(rng):
    page = bytearray(WIDTH * HEIGHT)
    for y in range(HEIGHT):
        for x in range(WIDTH):
            shade = 225 - 60 * x // WIDTH - y // 8
            if x % 30 == 0 or y % 20 == 0:
                shade -= 45
            page[y * WIDTH + x] = shade + rng.getrandbits(4)
    for x in range(WIDTH):
        centre = round(true_curve(x))
        for y in range(centre - 2, centre + 3):
            page[y * WIDTH + x] = 30 + rng.getrandbits(5)
    for _ in range(WIDTH * HEIGHT // 80):
        page[rng.randrange(len(page))] = rng.choice((0, 255))
    return page


def rows(image):
    view = memoryview(image)
    return [view[start : start + WIDTH] for start in range(0, len(view), WIDTH)]


def despeckle(image):
    out = bytearray(image)
    source, target = rows(image), rows(out)
    for y in range(1, HEIGHT - 1):
        above, here, below = source[y - 1 : y + 2]
        for x in range(1, WIDTH - 1):
            target[y][x] = sorted((above[x], here[x - 1], here[x], here[x + 1], below[x]))[2]
    return out


def integral(image):
    stride = WIDTH + 1
    sums = array("I", [0]) * (stride * (HEIGHT + 1))
    for y, row in enumerate(rows(image)):
        running = 0
        for x, value in enumerate(row):
            running += value
            sums[(y + 1) * stride + x + 1] = sums[y * stride + x + 1] + running
    return sums


def find_ink(image, radius=9):
    """Mark the pixels that are much darker than their surroundings."""
    sums, stride = integral(image), WIDTH + 1
    ink = bytearray(len(image))
    for y in range(HEIGHT):
        top, bottom = max(y - radius, 0), min(y + radius + 1, HEIGHT)
        for x in range(WIDTH):
            left, right = max(x - radius, 0), min(x + radius + 1, WIDTH)
            total = sums[bottom * stride + right] - sums[top * stride + right]
            total -= sums[bottom * stride + left] - sums[top * stride + left]
            if image[y * WIDTH + x] * (bottom - top) * (right - left) < total * 0.55:
                ink[y * WIDTH + x] = 1
    return ink


def erode(mask):
    out = bytearray(len(mask))
    for i in range(WIDTH, len(mask) - WIDTH):
        out[i] = mask[i - WIDTH] & mask[i] & mask[i + WIDTH]
    return out


def trace(mask):
    view = memoryview(mask)
    curve = array("d")
    last = HEIGHT / 2
    for x in range(WIDTH):
        marked = [y for y, ink in enumerate(view[x::WIDTH]) if ink]
        if marked:
            last = sum(marked) / len(marked)
        curve.append(last)
    return curve


def low_pass(signal, cutoff, half=30):
    taps = array("d")
    for n in range(-half, half + 1):
        ideal = math.sin(math.tau * cutoff * n) / (math.pi * n) if n else 2 * cutoff
        taps.append(ideal * (0.54 + 0.46 * math.cos(math.pi * n / half)))
    gain = sum(taps)
    padded = signal[:1] * half + signal + signal[-1:] * half
    out = array("d", signal)
    for i in range(len(signal)):
        total = 0.0
        for k, tap in enumerate(taps):
            total += tap * padded[i + k]
        out[i] = total / gain
    return out


def error(curve):
    return math.sqrt(sum((y - true_curve(x)) ** 2 for x, y in enumerate(curve)) / len(curve))


def main():
    ink = erode(find_ink(despeckle(scan(random.Random(1013)))))
    curve = trace(ink)
    print(f"{ink.count(1)} pixels of ink, raw error {error(curve):.3f}")
    for cutoff in (0.01, 0.02, 0.05, 0.1):
        smooth = low_pass(curve, cutoff)
        dips = sum(smooth[x - 1] > smooth[x] < smooth[x + 1] for x in range(1, WIDTH - 1))
        print(f"cutoff {cutoff}: error {error(smooth):.3f}, {dips} lows")


if __name__ == "__main__":
    main()
