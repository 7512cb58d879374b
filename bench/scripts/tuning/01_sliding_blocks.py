# Three puzzles from the club's winter sheet: the 15-puzzle, the blizzard valley and the islands.

import random
from collections import defaultdict, deque
from heapq import heappop, heappush

rng = random.Random(15)

# ---- 1. The 15-puzzle, by A* with the Manhattan distance ----

SOLVED = (*range(1, 16), 0)
home = {tile: divmod(index, 4) for index, tile in enumerate(SOLVED)}
slides = defaultdict(list)
for index in range(16):
    r, c = divmod(index, 4)
    for name, r2, c2 in (("U", r - 1, c), ("D", r + 1, c), ("L", r, c - 1), ("R", r, c + 1)):
        if 0 <= r2 < 4 and 0 <= c2 < 4:
            slides[index].append((name, r2 * 4 + c2))

for puzzle in range(8):
    tiles = list(SOLVED)
    gap, previous = 15, None
    for _ in range(32):
        target = rng.choice([t for _, t in slides[gap] if t != previous])
        tiles[gap], tiles[target] = tiles[target], 0
        previous, gap = gap, target

    frontier = [(0, "", tuple(tiles))]
    done = set()
    while frontier:
        _, moves, board = heappop(frontier)
        if board == SOLVED:
            print(f"puzzle {puzzle}: {len(moves)} moves, {len(done)} boards, {moves}")
            break
        if board in done:
            continue
        done.add(board)
        gap = board.index(0)
        for name, target in slides[gap]:
            after = list(board)
            after[gap], after[target] = after[target], 0
            after = tuple(after)
            if after in done:
                continue
            estimate = len(moves) + 1
            for index, tile in enumerate(after):
                if tile:
                    r, c = home[tile]
                    estimate += abs(r - index // 4) + abs(c - index % 4)
            heappush(frontier, (estimate, moves + name, after))

# ---- 2. Cross the valley, go back, and cross again, dodging blizzards ----

ROWS, COLS = 30, 120
WINDS = {">": (0, 1), "<": (0, -1), "^": (-1, 0), "v": (1, 0)}
valley = ["".join(rng.choice("<>^v....") for _ in range(COLS)) for _ in range(ROWS)]
blizzards = [
    (r, c, *WINDS[ch]) for r, line in enumerate(valley) for c, ch in enumerate(line) if ch != "."
]
entrance, way_out = (-1, 0), (ROWS, COLS - 1)

minute = 0
for origin, destination in [(entrance, way_out), (way_out, entrance), (entrance, way_out)]:
    reachable = {origin}
    while destination not in reachable:
        minute += 1
        storm = {((r + dr * minute) % ROWS, (c + dc * minute) % COLS) for r, c, dr, dc in blizzards}
        following = set()
        for r, c in reachable:
            for spot in ((r, c), (r + 1, c), (r - 1, c), (r, c + 1), (r, c - 1)):
                inside = 0 <= spot[0] < ROWS and 0 <= spot[1] < COLS
                if (inside and spot not in storm) or spot in (entrance, way_out):
                    following.add(spot)
        reachable = following
    print("at", destination, "after", minute, "minutes")

# ---- 3. Measure the islands and their coasts ----

SIZE = 480
land = {(r, c) for r in range(SIZE) for c in range(SIZE) if rng.random() < 0.56}
island_of = {}
islands = []
for cell in sorted(land):
    if cell in island_of:
        continue
    island_of[cell] = len(islands)
    todo = deque([cell])
    area = coast = 0
    while todo:
        r, c = todo.popleft()
        area += 1
        for dr, dc in WINDS.values():
            neighbour = (r + dr, c + dc)
            if neighbour not in land:
                coast += 1
            elif neighbour not in island_of:
                island_of[neighbour] = len(islands)
                todo.append(neighbour)
    islands.append((area, coast))

print(len(islands), "islands; the largest:", sorted(islands)[-3:])
print("price of fencing:", sum(area * coast for area, coast in islands))
