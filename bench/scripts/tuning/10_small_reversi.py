"""Play Reversi on a six-by-six board between alpha-beta players of different styles."""

import math
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property, lru_cache

SIZE = 6
DEPTH = 5


class Disc(Enum):
    EMPTY = "."
    BLACK = "x"
    WHITE = "o"

    @property
    def opponent(self):
        return Disc.WHITE if self is Disc.BLACK else Disc.BLACK


class Zone(IntEnum):
    RISKY = -4
    MIDDLE = 1
    EDGE = 3
    CORNER = 20


class Style(Enum):
    GREEDY = auto()
    POSITIONAL = auto()
    MOBILE = auto()


MATCHES = [
    (Style.GREEDY, Style.POSITIONAL),
    (Style.POSITIONAL, Style.MOBILE),
    (Style.MOBILE, Style.GREEDY),
    (Style.MOBILE, Style.POSITIONAL),
]


@lru_cache(maxsize=SIZE * SIZE)
def zone(square):
    margins = sorted(min(n, SIZE - 1 - n) for n in divmod(square, SIZE))
    if margins == [0, 0]:
        return Zone.CORNER
    if margins[1] == 1:
        return Zone.RISKY
    return Zone.EDGE if margins[0] == 0 else Zone.MIDDLE


@lru_cache(maxsize=SIZE * SIZE)
def rays(square):
    found = []
    for down, across in [(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c]:
        row, column = divmod(square, SIZE)
        ray = []
        while 0 <= (row := row + down) < SIZE and 0 <= (column := column + across) < SIZE:
            ray.append(row * SIZE + column)
        if len(ray) > 1:
            found.append(ray)
    return found


@dataclass(frozen=True)
class Position:
    board: tuple[Disc, ...]
    turn: Disc

    @classmethod
    def opening(cls):
        board = [Disc.EMPTY] * SIZE**2
        centre = (SIZE // 2 - 1) * (SIZE + 1)
        board[centre] = board[centre + SIZE + 1] = Disc.WHITE
        board[centre + 1] = board[centre + SIZE] = Disc.BLACK
        return cls(tuple(board), Disc.BLACK)

    def captures(self, square):
        taken = []
        opponent = self.turn.opponent
        for ray in rays(square):
            for distance, other in enumerate(ray):
                if self.board[other] is not opponent:
                    if self.board[other] is self.turn:
                        taken += ray[:distance]
                    break
        return taken

    @cached_property
    def moves(self):
        empty = (square for square, disc in enumerate(self.board) if disc is Disc.EMPTY)
        return sorted(filter(self.captures, empty), key=zone, reverse=True)

    @property
    def passed(self):
        return Position(self.board, self.turn.opponent)

    @property
    def finished(self):
        return not self.moves and not self.passed.moves

    @property
    def lead(self):
        return self.board.count(self.turn) - self.board.count(self.turn.opponent)

    def play(self, square):
        board = list(self.board)
        for changed in (square, *self.captures(square)):
            board[changed] = self.turn
        return Position(tuple(board), self.turn.opponent)


@lru_cache(maxsize=50000)
def evaluate(position, style):
    if style is Style.GREEDY:
        return position.lead
    score = sum(
        zone(square) if disc is position.turn else -zone(square)
        for square, disc in enumerate(position.board)
        if disc is not Disc.EMPTY
    )
    if style is Style.MOBILE:
        score += 3 * (len(position.moves) - len(position.passed.moves))
    return score


def search(position, style, depth, alpha=-math.inf, beta=math.inf):
    if depth == 0:
        return evaluate(position, style), None
    if position.finished:
        return 1000 * position.lead, None
    if not position.moves:
        return -search(position.passed, style, depth - 1, -beta, -alpha)[0], None
    best = None
    for move in position.moves:
        score = -search(position.play(move), style, depth - 1, -beta, -alpha)[0]
        if score > alpha:
            alpha, best = score, move
            if alpha >= beta:
                break
    return alpha, best


def main():
    for black, white in MATCHES:
        position = Position.opening()
        while not position.finished:
            _, move = search(position, black if position.turn is Disc.BLACK else white, DEPTH)
            position = position.passed if move is None else position.play(move)
        tally = "-".join(str(position.board.count(disc)) for disc in (Disc.BLACK, Disc.WHITE))
        picture = "".join(disc.value for disc in position.board)
        print(f"{black.name.lower()} v {white.name.lower()}: {tally} {picture}")
    print(f"{evaluate.cache_info().misses} positions evaluated")


if __name__ == "__main__":
    main()
