"""Loops over buffers. buffers.c has the same ones, and Numba compiles these as they are."""


def axpy(out, x, y, a):
    for i in range(len(out)):
        out[i] = a * x[i] + y[i]


def diffuse(out, heat, rate):
    for i in range(1, len(out) - 1):
        out[i] = heat[i] + rate * (heat[i - 1] - 2.0 * heat[i] + heat[i + 1])


def leaky_relu(out, x, slope):
    for i in range(len(out)):
        value = x[i]
        out[i] = value if value > 0.0 else slope * value


def blend(out, front, back, alpha):
    for i in range(len(out)):
        out[i] = (front[i] * alpha + back[i] * (255 - alpha)) >> 8


def mix_clipped(out, left, right):
    for i in range(len(out)):
        out[i] = max(-32768, min(32767, left[i] + right[i]))


def distance(first, second):
    total = 0
    for i in range(len(first)):
        total += abs(first[i] - second[i])
    return total
