"""Collect every key in a vault with locked doors, then find the coolest way across the lava."""

import heapq
import random
from collections import deque

WIDTH, HEIGHT = 81, 81
KEYS = "abcdefg"
FIELD = 156
DIRECTIONS = [(0, 1), (1, 0), (0, -1), (-1, 0)]

random.seed(2019)

# Carve a maze with a depth-first walk, then knock out some walls to make loops.
grid = {(x, y): "#" for x in range(WIDTH) for y in range(HEIGHT)}
start = (1, 1)
grid[start] = "."
stack = [start]
carved = []
while stack:
    x, y = stack[-1]
    options = []
    for dx, dy in DIRECTIONS:
        nx, ny = x + 2 * dx, y + 2 * dy
        if 0 < nx < WIDTH and 0 < ny < HEIGHT and grid[nx, ny] == "#":
            options.append((dx, dy))
    if not options:
        stack.pop()
        continue
    dx, dy = random.choice(options)
    grid[x + dx, y + dy] = "."
    grid[x + 2 * dx, y + 2 * dy] = "."
    stack.append((x + 2 * dx, y + 2 * dy))
    carved.append(stack[-1])

for _ in range(250):
    grid[random.randrange(1, WIDTH - 1), random.randrange(1, HEIGHT - 1)] = "."

# A key always comes before its door in the order of carving, so the vault can be solved.
spots = sorted(random.sample(range(len(carved)), 2 * len(KEYS)))
for i, key in enumerate(KEYS):
    grid[carved[spots[2 * i]]] = key
    grid[carved[spots[2 * i + 1]]] = key.upper()

# Part 1: breadth-first search over (position, keys held).
queue = deque([(start, frozenset(), 0)])
seen = {(start, frozenset())}
first_found = {}
part1 = None
while queue:
    (x, y), held, steps = queue.popleft()
    if len(held) == len(KEYS):
        part1 = steps
        break
    for dx, dy in DIRECTIONS:
        pos = (x + dx, y + dy)
        tile = grid[pos]
        if tile == "#":
            continue
        if tile.isupper() and tile.lower() not in held:
            continue
        now_held = held
        if tile.islower() and tile not in held:
            now_held = held | {tile}
            first_found.setdefault(tile, steps + 1)
        if (pos, now_held) not in seen:
            seen.add((pos, now_held))
            queue.append((pos, now_held, steps + 1))

print("Part 1:", part1, "steps,", len(seen), "states")
for key, steps in sorted(first_found.items()):
    print(f"  key {key} is first reached after {steps}")

# Part 2: the cart can't reverse, and can't go straight for more than three tiles.
heat = [[random.randint(1, 9) for _ in range(FIELD)] for _ in range(FIELD)]
goal = (FIELD - 1, FIELD - 1)
heap = [(0, 0, 0, 0, 0), (0, 0, 0, 1, 0)]
best = {}
came_from = {}
end_state = None
while heap:
    cost, row, col, facing, run = heapq.heappop(heap)
    state = (row, col, facing, run)
    if cost > best.get(state, 0):
        continue
    if (row, col) == goal:
        end_state = state
        break
    for turn, (dr, dc) in enumerate(DIRECTIONS):
        if turn == (facing + 2) % 4:
            continue
        new_run = run + 1 if turn == facing else 1
        r, c = row + dr, col + dc
        if new_run > 3 or not (0 <= r < FIELD and 0 <= c < FIELD):
            continue
        new_cost = cost + heat[r][c]
        new_state = (r, c, turn, new_run)
        if new_state not in best or new_cost < best[new_state]:
            best[new_state] = new_cost
            came_from[new_state] = state
            heapq.heappush(heap, (new_cost, r, c, turn, new_run))

path = []
state = end_state
while state in came_from:
    path.append(">v<^"[state[2]])
    state = came_from[state]
path.reverse()

print("Part 2:", best[end_state], "heat lost over", len(path), "tiles")
print("".join(path[:70]))
