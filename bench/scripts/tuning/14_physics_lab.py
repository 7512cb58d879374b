"""Three Monte Carlo experiments from a computational physics course."""

from math import cos, exp, log, pi, sin, sqrt
from random import Random


class Magnet:
    """The Ising model on a square lattice, with Metropolis updates."""

    def __init__(self, size, rng):
        self.size = size
        self.rng = rng
        self.spins = [[rng.choice((-1, 1)) for _ in range(size)] for _ in range(size)]

    def sweep(self, temperature):
        n, s = self.size, self.spins
        for _ in range(n * n):
            i, j = self.rng.randrange(n), self.rng.randrange(n)
            around = s[i - 1][j] + s[(i + 1) % n][j] + s[i][j - 1] + s[i][(j + 1) % n]
            change = 2 * s[i][j] * around
            if change <= 0 or self.rng.random() < exp(-change / temperature):
                s[i][j] = -s[i][j]

    def magnetization(self):
        return abs(sum(map(sum, self.spins))) / self.size**2


def cool_down(rng):
    magnet = Magnet(24, rng)
    for temperature in (3.5, 2.8, 2.4, 2.2, 1.8):
        readings = []
        for sweep in range(360):
            magnet.sweep(temperature)
            if sweep >= 50:
                readings.append(magnet.magnetization())
        print(f"T = {temperature}: |m| = {sum(readings) / len(readings):.3f}")


def random_direction(rng):
    z = 2 * rng.random() - 1
    angle = 2 * pi * rng.random()
    r = sqrt(1 - z * z)
    return r * cos(angle), r * sin(angle), z


def follow_neutron(rng, thickness, absorption=0.08):
    x = y = z = 0.0
    dx, dy, dz = 0.0, 0.0, 1.0
    while True:
        flight = -log(1 - rng.random())
        x += dx * flight
        y += dy * flight
        z += dz * flight
        if z < 0:
            return "reflected", sqrt(x * x + y * y)
        if z > thickness:
            return "through", sqrt(x * x + y * y)
        if rng.random() < absorption:
            return "absorbed", sqrt(x * x + y * y)
        dx, dy, dz = random_direction(rng)


def shielding(rng, neutrons):
    for thickness in (1, 3, 6):
        fates = {"reflected": 0, "absorbed": 0, "through": 0}
        wander = 0.0
        for _ in range(neutrons):
            fate, sideways = follow_neutron(rng, thickness)
            fates[fate] += 1
            wander += sideways
        shares = ", ".join(f"{fate} {n / neutrons:.2%}" for fate, n in fates.items())
        print(f"wall of {thickness}: {shares}; drift {wander / neutrons:.3f}")


def ball_volume(rng, dimensions, darts):
    hits = 0
    for _ in range(darts):
        point = [rng.uniform(-1, 1) for _ in range(dimensions)]
        if sum(c * c for c in point) <= 1:
            hits += 1
    share = hits / darts
    return 2**dimensions * share, 2**dimensions * sqrt(share * (1 - share) / darts)


def exact_volume(dimensions):
    if dimensions < 2:
        return dimensions + 1
    return 2 * pi / dimensions * exact_volume(dimensions - 2)


def main():
    rng = Random(1953)
    print("Ising model")
    cool_down(rng)
    print("Neutron shielding")
    shielding(rng, 110_000)
    print("Volume of the unit ball")
    for dimensions in range(2, 7):
        volume, error = ball_volume(rng, dimensions, 110_000)
        print(f"{dimensions}D: {volume:.3f} +- {error:.3f}, exactly {exact_volume(dimensions):.3f}")


if __name__ == "__main__":
    main()
