"""A flock of starlings, some trees to avoid, and a hawk."""

import math
import random
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Vec2:
    x: float = 0.0
    y: float = 0.0

    def __add__(self, other):
        return Vec2(self.x + other.x, self.y + other.y)

    def __sub__(self, other):
        return Vec2(self.x - other.x, self.y - other.y)

    def __mul__(self, factor):
        return Vec2(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    def __truediv__(self, divisor):
        return Vec2(self.x / divisor, self.y / divisor)

    def __abs__(self):
        return math.sqrt(self.x * self.x + self.y * self.y)

    def unit(self):
        length = abs(self)
        return self / length if length else self

    def limited(self, maximum):
        return self.unit() * maximum if abs(self) > maximum else self


@dataclass(frozen=True)
class Rules:
    sight: float = 45.0
    personal_space: float = 12.0
    cohesion: float = 0.01
    alignment: float = 0.08
    separation: float = 1.5
    top_speed: float = 4.0


@dataclass(frozen=True)
class Tree:
    centre: Vec2
    radius: float


@dataclass
class Bird:
    position: Vec2
    velocity: Vec2
    flown: float = 0.0

    def move(self, force, top_speed):
        self.velocity = (self.velocity + force).limited(top_speed)
        self.position += self.velocity
        self.flown += abs(self.velocity)


@dataclass
class Sky:
    size: float
    rules: Rules
    hawk: Bird
    birds: list = field(default_factory=list)
    trees: list = field(default_factory=list)
    scares: int = 0

    def flocking(self, bird):
        centre = heading = push = Vec2()
        neighbours = 0
        for other in self.birds:
            if other is bird:
                continue
            offset = other.position - bird.position
            distance = abs(offset)
            if distance < self.rules.sight:
                neighbours += 1
                centre += offset
                heading += other.velocity
                if distance < self.rules.personal_space:
                    push -= offset / (distance * distance + 0.01)
        if not neighbours:
            return Vec2()
        return (
            self.rules.cohesion * (centre / neighbours)
            + self.rules.alignment * (heading / neighbours - bird.velocity)
            + self.rules.separation * push
        )

    def avoidance(self, bird):
        force = Vec2()
        for tree in self.trees:
            away = bird.position - tree.centre
            if abs(away) < tree.radius + 10:
                force += away.unit() * 0.8
        away = bird.position - self.hawk.position
        if abs(away) < 30:
            self.scares += 1
            force += away.unit() * 1.2
        home = Vec2(self.size / 2, self.size / 2) - bird.position
        if abs(home) > self.size / 2:
            force += home.unit() * 0.5
        return force

    def step(self):
        forces = [self.flocking(bird) + self.avoidance(bird) for bird in self.birds]
        for bird, force in zip(self.birds, forces, strict=True):
            bird.move(force, self.rules.top_speed)
        prey = min(self.birds, key=lambda bird: abs(bird.position - self.hawk.position))
        self.hawk.move((prey.position - self.hawk.position).unit() * 0.3, 3.5)


def main():
    random.seed(7)

    def somewhere(low, high):
        return Vec2(random.uniform(low, high), random.uniform(low, high))

    sky = Sky(400.0, Rules(), hawk=Bird(Vec2(), Vec2(1.0, 1.0)))
    sky.birds = [Bird(somewhere(0, 400), somewhere(-2, 2)) for _ in range(70)]
    sky.trees = [Tree(somewhere(50, 350), random.uniform(5, 20)) for _ in range(6)]
    for tick in range(1, 511):
        sky.step()
        if tick % 30 == 0:
            centre = sum((bird.position for bird in sky.birds), Vec2()) / len(sky.birds)
            order = abs(sum((bird.velocity.unit() for bird in sky.birds), Vec2())) / len(sky.birds)
            print(f"tick {tick:3}: centre ({centre.x:7.2f}, {centre.y:7.2f}), order {order:.3f}")
    print(f"{sky.scares} scares; the longest flight was {max(b.flown for b in sky.birds):.2f}")


if __name__ == "__main__":
    main()
