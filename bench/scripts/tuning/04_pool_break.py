"""Simulate break shots on a pool table and compare how well they spread the rack."""

import math
import random
from dataclasses import dataclass, field, replace
from itertools import combinations

SHOTS = 14
TIME_STEP = 0.004


@dataclass(frozen=True)
class Vec:
    x: float = 0.0
    y: float = 0.0

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def __sub__(self, other):
        return Vec(self.x - other.x, self.y - other.y)

    def __mul__(self, factor):
        return Vec(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor):
        return Vec(self.x / divisor, self.y / divisor)

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y

    def __abs__(self):
        return math.hypot(self.x, self.y)

    def __bool__(self):
        return self.x != 0 or self.y != 0

    @classmethod
    def polar(cls, length, angle):
        return cls(length * math.cos(angle), length * math.sin(angle))


@dataclass(frozen=True)
class Cushion:
    point: Vec
    normal: Vec
    bounce: float = 0.72


@dataclass(frozen=True)
class Shot:
    speed: float
    angle: float = 0.0


@dataclass
class Ball:
    number: int
    position: Vec
    velocity: Vec = Vec()
    radius: float = 0.0286

    def roll(self, drag, dt):
        self.position += self.velocity * dt
        speed = abs(self.velocity)
        if speed <= drag * dt:
            self.velocity = Vec()
        else:
            self.velocity -= self.velocity * (drag * dt / speed)

    def rebound(self, cushion):
        if (self.position - cushion.point) @ cushion.normal < self.radius:
            approach = self.velocity @ cushion.normal
            if approach < 0:
                self.velocity -= (1 + cushion.bounce) * approach * cushion.normal

    def collide(self, other):
        offset = other.position - self.position
        distance = abs(offset)
        if distance >= self.radius + other.radius:
            return False
        normal = offset / distance
        closing = (self.velocity - other.velocity) @ normal
        if closing <= 0:
            return False
        impulse = 0.97 * closing * normal
        self.velocity -= impulse
        other.velocity += impulse
        return True


@dataclass
class Table:
    size: Vec = Vec(2.54, 1.27)
    drag: float = 0.3
    balls: list[Ball] = field(default_factory=list)
    potted: list[int] = field(default_factory=list)
    contacts: int = 0

    def __post_init__(self):
        self.cushions = [
            Cushion(Vec(), Vec(1, 0)),
            Cushion(Vec(), Vec(0, 1)),
            Cushion(self.size, Vec(-1, 0)),
            Cushion(self.size, Vec(0, -1)),
        ]
        self.pockets = [Vec(self.size.x * i / 2, y) for i in range(3) for y in (0, self.size.y)]

    def rack(self, rng):
        apex = Vec(self.size.x * 0.75, self.size.y / 2)
        self.balls = [Ball(0, replace(apex, x=self.size.x * 0.25))]
        for row in range(5):
            for place in range(row + 1):
                slack = Vec.polar(0.0003, rng.uniform(0, math.tau))
                spot = apex + Vec(row * 0.0505, (place - row / 2) * 0.0582) + slack
                self.balls.append(Ball(len(self.balls), spot))

    def play(self, shot):
        self.balls[0].velocity = Vec.polar(shot.speed, shot.angle)
        while moving := [ball for ball in self.balls if ball.velocity]:
            for ball in moving:
                ball.roll(self.drag, TIME_STEP)
                for cushion in self.cushions:
                    ball.rebound(cushion)
                if any(abs(ball.position - pocket) < 0.085 for pocket in self.pockets):
                    self.balls.remove(ball)
                    self.potted.append(ball.number)
            for first, second in combinations(self.balls, 2):
                if (first.velocity or second.velocity) and first.collide(second):
                    self.contacts += 1

    def spread(self):
        centre = sum((ball.position for ball in self.balls), Vec()) / len(self.balls)
        return sum(abs(ball.position - centre) for ball in self.balls) / len(self.balls)


def main():
    rng = random.Random(8)
    for attempt in range(SHOTS):
        shot = Shot(4.0 + attempt * 0.4, rng.gauss(0, 0.008))
        table = Table()
        table.rack(rng)
        table.play(shot)
        print(
            f"{shot.speed:.1f} m/s: {table.contacts} contacts, "
            f"spread {table.spread():.2f} m, potted {table.potted}"
        )


if __name__ == "__main__":
    main()
