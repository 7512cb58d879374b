"""Two computer players, each looking five moves ahead, play Connect Four."""

from enum import Enum
from functools import lru_cache

ROWS, COLUMNS = 6, 7
WIN = 100_000
CENTRE_FIRST = sorted(range(COLUMNS), key=lambda column: abs(column - COLUMNS // 2))


class Piece(Enum):
    EMPTY = "."
    RED = "R"
    YELLOW = "Y"

    @property
    def opponent(self):
        return Piece.YELLOW if self is Piece.RED else Piece.RED


class Status(Enum):
    PLAYING = 0
    WON = 1
    DRAWN = 2


@lru_cache(maxsize=1)
def all_lines():
    lines = []
    for row in range(ROWS):
        for column in range(COLUMNS):
            for dr, dc in ((0, 1), (1, 0), (1, 1), (1, -1)):
                cells = [(row + dr * i, column + dc * i) for i in range(4)]
                if all(0 <= r < ROWS and 0 <= c < COLUMNS for r, c in cells):
                    lines.append(cells)
    return lines


@lru_cache(maxsize=64)
def lines_through(row, column):
    return [line for line in all_lines() if (row, column) in line]


@lru_cache(maxsize=256)
def line_value(pieces, player):
    mine, theirs = pieces.count(player), pieces.count(player.opponent)
    if mine and theirs:
        return 0
    return (0, 1, 8, 40, WIN)[mine] - (0, 1, 8, 50, WIN)[theirs]


class Board:
    def __init__(self):
        self.cells = [[Piece.EMPTY] * COLUMNS for _ in range(ROWS)]
        self.heights = [0] * COLUMNS
        self.history = []

    @property
    def turn(self):
        return Piece.RED if len(self.history) % 2 == 0 else Piece.YELLOW

    @property
    def moves(self):
        return [column for column in CENTRE_FIRST if self.heights[column] < ROWS]

    @property
    def status(self):
        if self.history:
            column = self.history[-1]
            mover = self.turn.opponent
            for line in lines_through(self.heights[column] - 1, column):
                if all(self.cells[r][c] is mover for r, c in line):
                    return Status.WON
        return Status.DRAWN if len(self.history) == ROWS * COLUMNS else Status.PLAYING

    def play(self, column):
        self.cells[self.heights[column]][column] = self.turn
        self.heights[column] += 1
        self.history.append(column)

    def undo(self):
        column = self.history.pop()
        self.heights[column] -= 1
        self.cells[self.heights[column]][column] = Piece.EMPTY

    def evaluate(self):
        player = self.turn
        return sum(
            line_value(tuple(self.cells[r][c] for r, c in line), player) for line in all_lines()
        )

    def __str__(self):
        return "\n".join(" ".join(piece.value for piece in row) for row in reversed(self.cells))


class Player:
    def __init__(self, depth):
        self.depth = depth
        self.positions = 0

    def search(self, board, depth, alpha, beta):
        self.positions += 1
        status = board.status
        if status is Status.WON:
            return -WIN - depth, None
        if status is Status.DRAWN:
            return 0, None
        if depth == 0:
            return board.evaluate(), None
        best_move = None
        for move in board.moves:
            board.play(move)
            value = -self.search(board, depth - 1, -beta, -alpha)[0]
            board.undo()
            if value > alpha:
                alpha, best_move = value, move
            if alpha >= beta:
                break
        return alpha, best_move

    def choose(self, board):
        return self.search(board, self.depth, -2 * WIN, 2 * WIN)[1]


def main():
    board = Board()
    players = {Piece.RED: Player(depth=5), Piece.YELLOW: Player(depth=5)}
    while board.status is Status.PLAYING:
        board.play(players[board.turn].choose(board))
    print(board)
    print("moves:", "".join(str(column + 1) for column in board.history))
    print("a draw" if board.status is Status.DRAWN else f"{board.turn.opponent.name} wins")
    for piece, player in players.items():
        print(f"{piece.name} looked at {player.positions} positions")


if __name__ == "__main__":
    main()
