"""A tablecloth falls over a ball. Verlet integration with distance constraints."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import sqrt


@dataclass(slots=True)
class Vector:
    x: float
    y: float
    z: float

    def __add__(self, v: Vector) -> Vector:
        return Vector(self.x + v.x, self.y + v.y, self.z + v.z)

    def __sub__(self, v: Vector) -> Vector:
        return Vector(self.x - v.x, self.y - v.y, self.z - v.z)

    def __neg__(self) -> Vector:
        return Vector(-self.x, -self.y, -self.z)

    def __mul__(self, other):
        if isinstance(other, Vector):
            return self.x * other.x + self.y * other.y + self.z * other.z
        return Vector(self.x * other, self.y * other, self.z * other)

    def __iadd__(self, v: Vector) -> Vector:
        self.x += v.x
        self.y += v.y
        self.z += v.z
        return self

    def __format__(self, spec: str) -> str:
        return f"<{self.x:{spec}} {self.y:{spec}} {self.z:{spec}}>"

    @property
    def length(self) -> float:
        return sqrt(self * self)


@dataclass(frozen=True)
class Weather:
    gravity: Vector
    wind: Vector
    damping: float = 0.99


@dataclass(frozen=True, slots=True)
class Ball:
    centre: Vector
    radius: float

    def push_out(self, point: Vector) -> Vector | None:
        offset = point - self.centre
        distance = offset.length
        if distance >= self.radius:
            return None
        return self.centre + offset * (self.radius / distance)


class Knot:
    def __init__(self, at: Vector, pinned: bool = False):
        self.at = at
        self.before = replace(at)
        self.pinned = pinned

    def fall(self, weather: Weather, dt: float) -> None:
        if not self.pinned:
            drift = (self.at - self.before) * weather.damping
            pull = (weather.gravity + weather.wind) * (dt * dt)
            self.before, self.at = self.at, self.at + drift + pull


@dataclass(frozen=True)
class Thread:
    a: Knot
    b: Knot
    rest: float

    @property
    def strain(self) -> float:
        return (self.b.at - self.a.at).length / self.rest - 1

    def tighten(self) -> None:
        span = self.b.at - self.a.at
        correction = span * (0.5 * (1 - self.rest / span.length))
        if not self.a.pinned:
            self.a.at += correction
        if not self.b.pinned:
            self.b.at += -correction


def weave(n: int, gap: float) -> tuple[list[Knot], list[Thread]]:
    rows = [
        [Knot(Vector(i * gap, 1.0, j * gap), pinned=i == 0 and j % 5 == 0) for j in range(n)]
        for i in range(n)
    ]
    threads = []
    for i in range(n):
        for j in range(n):
            if i + 1 < n:
                threads.append(Thread(rows[i][j], rows[i + 1][j], gap))
            if j + 1 < n:
                threads.append(Thread(rows[i][j], rows[i][j + 1], gap))
    return [knot for row in rows for knot in row], threads


def simulate(frames: int) -> None:
    knots, threads = weave(21, 0.1)
    ball = Ball(Vector(1.0, 0.2, 1.0), 0.55)
    weather = Weather(gravity=Vector(0.0, -9.81, 0.0), wind=Vector(0.0, 0.0, 0.0))
    for frame in range(1, frames + 1):
        if frame % 60 == 0:
            weather = replace(weather, wind=Vector(1.5, 0.0, frame % 120 / 30 - 1))
        for knot in knots:
            knot.fall(weather, 1 / 90)
        for _ in range(4):
            for thread in threads:
                thread.tighten()
        touching = 0
        for knot in knots:
            if (outside := ball.push_out(knot.at)) is not None:
                knot.at = outside
                touching += 1
        if frame % 30 == 0:
            strain = max(thread.strain for thread in threads)
            print(f"{frame:4} corner {knots[-1].at:6.3f} strain {strain:.3f} touching {touching}")


if __name__ == "__main__":
    simulate(450)
