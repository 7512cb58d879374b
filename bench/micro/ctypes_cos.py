"""The C library's `cos`, called through ctypes."""

import ctypes

cos = ctypes.CDLL("libm.so.6").cos
cos.argtypes = [ctypes.c_double]
cos.restype = ctypes.c_double


def integrate(steps):
    width = 1.5 / steps
    area = 0.0
    for i in range(steps):
        area += cos((i + 0.5) * width)
    return area * width


print(integrate(10_000_000))
