"""Prepare a noisy photo for a black-and-white printer, and find the edges in it."""

import math
import zlib
from array import array

WIDTH, HEIGHT = 720, 540
BLUR = [[1, 2, 1], [2, 4, 2], [1, 2, 1]]
SHARPEN = [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]


def clamp(value):
    return max(0, min(255, value))


def test_photo():
    rgb = bytearray(WIDTH * HEIGHT * 3)
    noise = 1
    for y in range(HEIGHT):
        for x in range(WIDTH):
            noise = (noise * 75 + 74) % 65537
            in_disc = (x - 300) ** 2 + (y - 220) ** 2 < 120**2
            i = (y * WIDTH + x) * 3
            rgb[i] = 220 if in_disc else x * 200 // WIDTH
            rgb[i + 1] = 255 if noise % 50 == 0 else 40 + y * 120 // HEIGHT + noise % 16
            rgb[i + 2] = 180 if (x // 40 + y // 40) % 2 else 30
    return rgb


def grayscale(rgb):
    view = memoryview(rgb)
    pixels = zip(view[0::3], view[1::3], view[2::3], strict=True)
    return bytearray(int(0.299 * r + 0.587 * g + 0.114 * b) for r, g, b in pixels)


def median_filter(image):
    out = bytearray(image)
    view = memoryview(image)
    for y in range(1, HEIGHT - 1):
        above, row, below = (view[r * WIDTH : (r + 1) * WIDTH] for r in (y - 1, y, y + 1))
        for x in range(1, WIDTH - 1):
            out[y * WIDTH + x] = sorted([above[x], row[x - 1], row[x], row[x + 1], below[x]])[2]
    return out


def convolve(image, kernel):
    divisor = sum(sum(row) for row in kernel)
    out = bytearray(image)
    for y in range(1, HEIGHT - 1):
        for x in range(1, WIDTH - 1):
            total = 0
            for ky in range(3):
                for kx in range(3):
                    total += image[(y + ky - 1) * WIDTH + x + kx - 1] * kernel[ky][kx]
            out[y * WIDTH + x] = clamp(total // divisor)
    return out


def equalize(image):
    histogram = array("I", [0] * 256)
    for pixel in image:
        histogram[pixel] += 1
    table = bytearray(256)
    running = 0
    for level, count in enumerate(histogram):
        running += count
        table[level] = running * 255 // len(image)
    return bytearray(table[pixel] for pixel in image)


def sobel(image):
    out = bytearray(len(image))
    for y in range(1, HEIGHT - 1):
        for x in range(1, WIDTH - 1):
            i = y * WIDTH + x
            up, down = i - WIDTH, i + WIDTH
            gx = image[up + 1] + 2 * image[i + 1] + image[down + 1]
            gx -= image[up - 1] + 2 * image[i - 1] + image[down - 1]
            gy = image[down - 1] + 2 * image[down] + image[down + 1]
            gy -= image[up - 1] + 2 * image[up] + image[up + 1]
            out[i] = clamp(int(math.sqrt(gx * gx + gy * gy)))
    return out


def dither(image):
    """Floyd-Steinberg."""
    levels = array("f", list(image))
    out = bytearray(len(image))
    for y in range(HEIGHT):
        for x in range(WIDTH):
            i = y * WIDTH + x
            out[i] = 255 if levels[i] >= 128 else 0
            error = levels[i] - out[i]
            if x + 1 < WIDTH:
                levels[i + 1] += error * 7 / 16
            if y + 1 < HEIGHT:
                levels[i + WIDTH] += error * 5 / 16
                if x > 0:
                    levels[i + WIDTH - 1] += error * 3 / 16
                if x + 1 < WIDTH:
                    levels[i + WIDTH + 1] += error / 16
    return out


def report(name, image):
    print(f"{name:10} mean {sum(image) / len(image):7.2f}  crc {zlib.crc32(image):08x}")
    return image


def main():
    gray = report("gray", grayscale(test_photo()))
    clean = report("median", median_filter(gray))
    soft = report("blur", convolve(clean, BLUR))
    report("edges", sobel(soft))
    sharp = report("sharpen", convolve(clean, SHARPEN))
    report("dither", dither(report("equalize", equalize(sharp))))
    for y in range(0, HEIGHT, 30):
        print("".join(" .:-=+*#"[soft[y * WIDTH + x] // 32] for x in range(0, WIDTH, 10)))


if __name__ == "__main__":
    main()
