"""Kalah on immutable positions: memoized minimax plays some games and solves a tiny board."""

import enum
from dataclasses import dataclass
from functools import cached_property, lru_cache


class Side(enum.IntEnum):
    SOUTH = 0
    NORTH = 1

    @property
    def other(self):
        return Side(1 - self)


class Landing(enum.Enum):
    PLAIN = enum.auto()
    STORE = enum.auto()
    CAPTURE = enum.auto()


@dataclass(frozen=True)
class Position:
    pits: tuple
    to_move: Side = Side.SOUTH

    @classmethod
    def opening(cls, houses, seeds):
        return cls(((seeds,) * houses + (0,)) * 2)

    @property
    def houses(self):
        return len(self.pits) // 2 - 1

    def store(self, side):
        return side * (self.houses + 1) + self.houses

    def row(self, side):
        return range(self.store(side) - self.houses, self.store(side))

    @cached_property
    def finished(self):
        return any(not any(self.pits[i] for i in self.row(side)) for side in Side)

    @property
    def choices(self):
        return [i for i in self.row(self.to_move) if self.pits[i]]

    @property
    def lead(self):
        """How far South is ahead."""
        if self.finished:
            return sum(self.pits[: self.houses + 1]) - sum(self.pits[self.houses + 1 :])
        return self.pits[self.store(Side.SOUTH)] - self.pits[self.store(Side.NORTH)]

    def sow(self, pit):
        pits = list(self.pits)
        mine, theirs = self.store(self.to_move), self.store(self.to_move.other)
        hand, pits[pit] = pits[pit], 0
        while hand:
            pit = (pit + 1) % len(pits)
            if pit != theirs:
                pits[pit] += 1
                hand -= 1
        if pit == mine:
            return Position(tuple(pits), self.to_move), Landing.STORE
        landing = Landing.PLAIN
        facing = 2 * self.houses - pit
        if pits[pit] == 1 and pit in self.row(self.to_move) and pits[facing]:
            pits[mine] += pits[facing] + 1
            pits[pit] = pits[facing] = 0
            landing = Landing.CAPTURE
        return Position(tuple(pits), self.to_move.other), landing


@lru_cache(maxsize=200_000)
def minimax(position, depth):
    if depth == 0 or position.finished:
        return position.lead
    values = [minimax(position.sow(pit)[0], depth - 1) for pit in position.choices]
    return max(values) if position.to_move is Side.SOUTH else min(values)


def thinker(position, depth=4):
    sign = 1 if position.to_move is Side.SOUTH else -1
    return max(position.choices, key=lambda pit: sign * minimax(position.sow(pit)[0], depth))


def greedy(position):
    def appeal(pit):
        match position.sow(pit)[1]:
            case Landing.STORE:
                return 2
            case Landing.CAPTURE:
                return 1
            case _:
                return 0

    return max(position.choices, key=appeal)


def play(south, north, seeds=4):
    position = Position.opening(houses=6, seeds=seeds)
    landings = dict.fromkeys(Landing, 0)
    while not position.finished:
        player = south if position.to_move is Side.SOUTH else north
        position, landing = position.sow(player(position))
        landings[landing] += 1
    tally = ", ".join(f"{n} {landing.name.lower()}" for landing, n in landings.items())
    print(f"{south.__name__} against {north.__name__}: {position.lead:+} ({tally})")


if __name__ == "__main__":
    play(thinker, greedy)
    play(greedy, thinker)
    play(thinker, thinker, seeds=5)
    play(thinker, greedy, seeds=3)
    print("three houses of two, played perfectly:", minimax(Position.opening(3, 2), 60))
    print(minimax.cache_info())
