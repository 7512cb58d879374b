"""Trace photons through a bank of fog to estimate how much of a beacon gets through."""

import math
import random
from dataclasses import dataclass

PHOTONS = 34000
THICKNESS = 100.0


@dataclass
class Fog:
    name: str
    free_path: float
    albedo: float
    asymmetry: float


WEATHER = [
    Fog("haze", 90.0, 0.92, 0.65),
    Fog("mist", 30.0, 0.98, 0.78),
    Fog("sea fog", 12.0, 0.995, 0.86),
    Fog("smog", 9.0, 0.8, 0.55),
]


def scattering_cosine(g):
    """Sample the Henyey-Greenstein phase function."""
    ratio = (1 - g * g) / (1 - g + 2 * g * random.random())
    return max(-1.0, min(1.0, (1 + g * g - ratio * ratio) / (2 * g)))


def deflect(direction, cosine):
    ux, uy, uz = direction
    sine = math.sqrt(1 - cosine * cosine)
    azimuth = random.uniform(0, math.tau)
    c, s = math.cos(azimuth), math.sin(azimuth)
    if abs(uz) > 0.99999:
        return sine * c, sine * s, cosine * math.copysign(1, uz)
    norm = math.sqrt(1 - uz * uz)
    return (
        sine * (ux * uz * c - uy * s) / norm + ux * cosine,
        sine * (uy * uz * c + ux * s) / norm + uy * cosine,
        -sine * c * norm + uz * cosine,
    )


def density(x, z):
    """The fog lies in patches; this is its share of the peak density."""
    return 0.75 + 0.25 * math.sin(z / 9) * math.cos(x / 23)


def trace(fog):
    """Follow one photon; return its fate, its weight and how far it strayed."""
    x = y = z = 0.0
    direction = deflect((0.0, 0.0, 1.0), math.cos(random.gauss(0, 0.02)))
    weight = 1.0
    while True:
        step = random.expovariate(1 / fog.free_path)
        ux, uy, uz = direction
        if z + uz * step >= THICKNESS:
            step = (THICKNESS - z) / uz
            return "through", weight, math.hypot(x + ux * step, y + uy * step)
        x, y, z = x + ux * step, y + uy * step, z + uz * step
        if z < 0:
            return "back", weight, math.hypot(x, y)
        if random.random() > density(x, z):
            continue
        weight *= fog.albedo
        if weight < 0.05:
            if random.random() > 0.25:
                return "absorbed", 0.0, 0.0
            weight *= 4
        direction = deflect(direction, scattering_cosine(fog.asymmetry))


class Tally:
    def __init__(self):
        self.count = 0
        self.mean = 0.0
        self.squares = 0.0

    def add(self, value):
        self.count += 1
        change = value - self.mean
        self.mean += change / self.count
        self.squares += change * (value - self.mean)

    def __str__(self):
        error = math.sqrt(self.squares / (self.count - 1) / self.count)
        return f"{self.mean:.3f} +/- {error:.3f}"


def median_interval(values, resamples=80):
    medians = []
    for _ in range(resamples):
        sample = sorted(random.choices(values, k=501))
        medians.append(sample[250])
    medians.sort()
    return medians[resamples // 20], medians[-resamples // 20]


def main():
    random.seed(1822)
    for fog in WEATHER:
        through, back = Tally(), Tally()
        strays = []
        for _ in range(PHOTONS):
            fate, weight, stray = trace(fog)
            through.add(weight if fate == "through" else 0.0)
            back.add(weight if fate == "back" else 0.0)
            if fate == "through":
                strays.append(stray)
        low, high = median_interval(strays)
        print(f"{fog.name:<8} through {through}, back {back}, halo {low:.0f}-{high:.0f} m")


if __name__ == "__main__":
    main()
