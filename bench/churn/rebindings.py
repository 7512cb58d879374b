"""Rebind a function, a constant and a class attribute that hot code reads, a million times."""

STEP = 0


class Settings:
    step = 0


def getter(value):
    return lambda: value


get = getter(0)


def read():
    return STEP + get() + Settings.step


total = sum(read() for _ in range(10_000))
for i in range(1_000_000):
    STEP = Settings.step = i
    get = getter(i)
    total += read()
print(total)
