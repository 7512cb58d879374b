"""Roll a die across a tiled courtyard, paying for each face that lands on a tile."""

import heapq
import random
from collections import deque

SIZE = 68
BOARDS = 5
STEPS = {"N": (-1, 0), "S": (1, 0), "W": (0, -1), "E": (0, 1)}

rng = random.Random(611)

# An orientation is (top, north, east); opposite faces add up to seven.
upright = (1, 2, 3)
rolls = {}
pending = deque([upright])
while pending:
    die = pending.popleft()
    if die in rolls:
        continue
    top, north, east = die
    rolls[die] = {
        "N": (7 - north, top, east),
        "S": (north, 7 - top, east),
        "W": (east, north, 7 - top),
        "E": (7 - east, north, top),
    }
    pending.extend(rolls[die].values())
print(len(rolls), "orientations")

for board in range(1, BOARDS + 1):
    start, goal = (0, 0), (SIZE - 1, SIZE - 1)
    tiles = {}
    for row in range(SIZE):
        for col in range(SIZE):
            near_corner = row + col < 4 or row + col > 2 * SIZE - 6
            if near_corner or rng.random() > 0.14:
                tiles[row, col] = rng.randint(1, 6)

    # Flower beds cut the courtyard into patches; only the first one matters.
    patches = []
    unvisited = set(tiles)
    for cell in tiles:
        if cell not in unvisited:
            continue
        unvisited.remove(cell)
        patch = {cell}
        stack = [cell]
        while stack:
            row, col = stack.pop()
            for dr, dc in STEPS.values():
                neighbour = (row + dr, col + dc)
                if neighbour in unvisited:
                    unvisited.remove(neighbour)
                    patch.add(neighbour)
                    stack.append(neighbour)
        patches.append(patch)
    if goal not in patches[0]:
        print(f"board {board}: the far corner is cut off")
        continue

    # Fewest rolls, when the six may never face the ground.
    depth = {(start, upright): 0}
    queue = deque(depth)
    fewest = None
    while queue:
        state = queue.popleft()
        (row, col), die = state
        if (row, col) == goal:
            fewest = depth[state]
            break
        for heading, (dr, dc) in STEPS.items():
            cell = (row + dr, col + dc)
            turned = rolls[die][heading]
            if cell in tiles and turned[0] != 1 and (cell, turned) not in depth:
                depth[cell, turned] = depth[state] + 1
                queue.append((cell, turned))

    # Cheapest route, when each roll costs the gap between face and tile.
    best = {(start, upright): 0}
    came_from = {}
    heap = [(0, start, upright)]
    settled = set()
    finish = None
    while heap:
        cost, cell, die = heapq.heappop(heap)
        if (cell, die) in settled:
            continue
        settled.add((cell, die))
        if cell == goal and die == upright:
            finish = (cell, die)
            break
        for heading, (dr, dc) in STEPS.items():
            target = (cell[0] + dr, cell[1] + dc)
            if target not in tiles:
                continue
            turned = rolls[die][heading]
            total = cost + 1 + abs(7 - turned[0] - tiles[target])
            state = (target, turned)
            if state not in best or total < best[state]:
                best[state] = total
                came_from[state] = ((cell, die), heading)
                heapq.heappush(heap, (total, target, turned))

    if finish is None:
        print(f"board {board}: the die cannot arrive upright")
        continue
    route = deque()
    state = finish
    while state in came_from:
        state, heading = came_from[state]
        route.appendleft(heading)
    print(
        f"board {board}: {len(patches)} patches, fewest rolls {fewest}, "
        f"cheapest {best[finish]} in {len(route)} rolls, {''.join(route)[:16]}..."
    )
