"""A C function, called through ctypes."""

import ctypes

libm = ctypes.CDLL("libm.so.6")
libm.cos.argtypes = [ctypes.c_double]
libm.cos.restype = ctypes.c_double


def integrate_cos(end, steps):
    width = end / steps
    total = 0.0
    for i in range(steps):
        total += libm.cos((i + 0.5) * width)
    return total * width
