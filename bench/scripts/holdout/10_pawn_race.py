"""Play a race of pawns on a small board between two alpha-beta players."""

import random
from enum import Enum, IntEnum
from functools import cached_property, lru_cache

ROWS, COLUMNS = 6, 5
GAMES = 6
WIN = 10000


class Side(Enum):
    IVORY = 1
    SLATE = -1

    @property
    def other(self):
        return Side.SLATE if self is Side.IVORY else Side.IVORY

    @property
    def goal_row(self):
        return ROWS - 1 if self is Side.IVORY else 0


class Skill(IntEnum):
    CASUAL = 4
    KEEN = 5


@lru_cache
def steps(square, side):
    """Return (target, may_capture) for each square a pawn could step to."""
    row, column = divmod(square, COLUMNS)
    row += side.value
    if not 0 <= row < ROWS:
        return ()
    return tuple(
        (row * COLUMNS + c, c != column) for c in range(column - 1, column + 2) if 0 <= c < COLUMNS
    )


@lru_cache(maxsize=20000)
def strength(pawns, side):
    total = 0
    for square in pawns:
        progress = ROWS - 1 - abs(side.goal_row - square // COLUMNS)
        total += 20 + progress * progress
        if any(target in pawns for target, diagonal in steps(square, side) if diagonal):
            total += 3
    return total


class Position:
    def __init__(self, own, enemy, turn):
        self.own = own
        self.enemy = enemy
        self.turn = turn

    @classmethod
    def opening(cls):
        squares = range(ROWS * COLUMNS)
        return cls(
            frozenset(squares[: 2 * COLUMNS]), frozenset(squares[-2 * COLUMNS :]), Side.IVORY
        )

    @property
    def lost(self):
        home = self.turn.other.goal_row
        return not self.own or any(square // COLUMNS == home for square in self.enemy)

    @property
    def score(self):
        return strength(self.own, self.turn) - strength(self.enemy, self.turn.other)

    @cached_property
    def moves(self):
        captures, quiet = [], []
        for square in sorted(self.own):
            for target, diagonal in steps(square, self.turn):
                if target in self.enemy:
                    if diagonal:
                        captures.append((square, target))
                elif target not in self.own:
                    quiet.append((square, target))
        return captures + quiet

    def after(self, move):
        origin, target = move
        return Position(self.enemy - {target}, self.own - {origin} | {target}, self.turn.other)


class Player:
    def __init__(self, skill):
        self.skill = skill
        self.nodes = 0

    def search(self, position, depth, alpha, beta):
        self.nodes += 1
        if position.lost:
            return -WIN - depth, None
        if depth == 0:
            return position.score, None
        best, choice = -2 * WIN, None
        for move in position.moves:
            value = -self.search(position.after(move), depth - 1, -beta, -alpha)[0]
            if value > best:
                best, choice = value, move
            alpha = max(alpha, value)
            if alpha >= beta:
                break
        return best, choice

    def choose(self, position):
        return self.search(position, self.skill, -3 * WIN, 3 * WIN)[1]


def play(players, rng):
    position = Position.opening()
    plies = 0
    while not position.lost and position.moves:
        move = rng.choice(position.moves) if plies < 4 else players[position.turn].choose(position)
        position = position.after(move)
        plies += 1
    return position.turn.other, plies


def main():
    rng = random.Random(10)
    for game in range(1, GAMES + 1):
        skills = rng.sample(list(Skill), 2)
        players = {side: Player(skill) for side, skill in zip(Side, skills, strict=True)}
        winner, plies = play(players, rng)
        nodes = sum(player.nodes for player in players.values())
        print(f"{game}: {winner.name} ({players[winner].skill.name}), {plies} plies, {nodes} nodes")


if __name__ == "__main__":
    main()
