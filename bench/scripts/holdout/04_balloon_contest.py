"""Fly hot-air balloons through layered winds and see who passes nearest the marker."""

import math
import random
from dataclasses import dataclass, field

PILOTS = 80
FLIGHT_SECONDS = 1800
DT = 1.0


@dataclass(frozen=True)
class Vec:
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other):
        return Vec(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, factor):
        return Vec(self.x * factor, self.y * factor, self.z * factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor):
        return self * (1 / divisor)

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z

    def __abs__(self):
        return math.sqrt(self @ self)

    def flat(self):
        return Vec(self.x, self.y)


@dataclass(frozen=True)
class Layer:
    height: float
    wind: Vec


@dataclass(frozen=True)
class Thermal:
    centre: Vec
    radius: float
    strength: float

    def lift(self, position):
        distance = abs(position.flat() - self.centre)
        return self.strength * math.exp(-((distance / self.radius) ** 2))


@dataclass
class Sky:
    layers: list[Layer]
    thermals: list[Thermal]

    def wind_at(self, position):
        below = self.layers[0]
        wind = self.layers[-1].wind
        for above in self.layers[1:]:
            if position.z < above.height:
                share = (position.z - below.height) / (above.height - below.height)
                wind = below.wind + share * (above.wind - below.wind)
                break
            below = above
        return wind + Vec(z=sum(thermal.lift(position) for thermal in self.thermals))


@dataclass
class Balloon:
    number: int
    position: Vec
    mass: float
    patience: int
    velocity: Vec = field(default_factory=Vec)
    heat: float = 70.0
    fuel: float = 90.0
    wanted_height: float = 200.0
    track: list[Vec] = field(default_factory=list)

    def plan(self, sky, marker):
        ahead = (marker - self.position).flat()
        layer = max(sky.layers[1:], key=lambda layer: layer.wind @ ahead / abs(layer.wind))
        self.wanted_height = layer.height
        self.track.append(self.position)

    def fly(self, sky):
        expected = self.position.z + 25 * self.velocity.z
        if expected < self.wanted_height and self.fuel > 0:
            self.heat += 0.9 * DT
            self.fuel -= 0.04 * DT
        self.heat -= 0.004 * self.heat * DT
        airflow = sky.wind_at(self.position) - self.velocity
        force = 60 * abs(airflow) * airflow + Vec(z=330 * self.heat - 9.81 * self.mass)
        self.velocity += force / self.mass * DT
        self.position += self.velocity * DT
        if self.position.z < 0:
            self.position = self.position.flat()
            self.velocity = Vec()


def make_sky(rng):
    layers = []
    for level in range(6):
        bearing, speed = -0.7 + 0.3 * level, rng.uniform(2, 5)
        layers.append(Layer(level * 180.0, speed * Vec(math.cos(bearing), math.sin(bearing))))
    thermals = [
        Thermal(Vec(rng.uniform(500, 5000), rng.uniform(-900, 900)), 300, rng.uniform(0.5, 2))
        for _ in range(3)
    ]
    return Sky(layers, thermals)


def main():
    rng = random.Random(1783)
    sky = make_sky(rng)
    marker = Vec(5600, 700)
    balloons = [
        Balloon(n, Vec(0, rng.uniform(-600, 600)), rng.uniform(2200, 2600), rng.randint(20, 90))
        for n in range(1, PILOTS + 1)
    ]
    for tick in range(int(FLIGHT_SECONDS / DT)):
        for balloon in balloons:
            if tick % balloon.patience == 0:
                balloon.plan(sky, marker)
            balloon.fly(sky)
    misses = {b.number: min(abs(point.flat() - marker) for point in b.track) for b in balloons}
    for balloon in sorted(balloons, key=lambda b: misses[b.number])[:5]:
        print(
            f"balloon {balloon.number}: {misses[balloon.number]:.0f} m, {balloon.fuel:.1f} kg left"
        )


if __name__ == "__main__":
    main()
