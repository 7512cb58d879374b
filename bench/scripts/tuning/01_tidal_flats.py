"""Find a way across tidal flats where the paths flood and drain as you walk."""

import heapq
import random
from collections import deque

WIDTH, HEIGHT = 92, 68
TIDE = (0, 1, 2, 3, 4, 5, 6, 6, 5, 4, 3, 2, 1, 0)
STEPS = ((1, 0), (0, 1), (-1, 0), (0, -1))
DRY = max(TIDE)

rng = random.Random(1107)

# Lay out the mud, then raise some sandbanks and scatter rocks.
ground = {}
for y in range(HEIGHT):
    for x in range(WIDTH):
        ground[x, y] = rng.randint(2, DRY)

for _ in range(WIDTH * HEIGHT // 70):
    cx, cy = rng.randrange(WIDTH), rng.randrange(HEIGHT)
    radius = rng.randint(1, 4)
    for dy in range(-radius, radius + 1):
        for dx in range(-radius, radius + 1):
            cell = (cx + dx, cy + dy)
            if cell in ground and abs(dx) + abs(dy) <= radius:
                ground[cell] = min(DRY, ground[cell] + 3)

start, goal = (0, 0), (WIDTH - 1, HEIGHT - 1)
rocks = {cell for cell in ground if rng.random() < 0.1}
for x, y in (start, goal):
    for dx, dy in ((0, 0), *STEPS):
        cell = (x + dx, y + dy)
        if cell in ground:
            ground[cell] = DRY
            rocks.discard(cell)

# Which cells stay dry at high water, and how do they group into islands?
island_of = {}
island_sizes = []
for cell, level in ground.items():
    if level < DRY or cell in rocks or cell in island_of:
        continue
    number = len(island_sizes)
    island_of[cell] = number
    stack = [cell]
    size = 0
    while stack:
        x, y = stack.pop()
        size += 1
        for dx, dy in STEPS:
            near = (x + dx, y + dy)
            if ground.get(near) == DRY and near not in rocks and near not in island_of:
                island_of[near] = number
                stack.append(near)
    island_sizes.append(size)

print(f"{len(island_sizes)} islands, the largest of {max(island_sizes)} cells")

# Part one: the earliest arrival at every cell, never getting wet.
earliest = {start: 0}
seen = {(start, 0)}
queue = deque([(start, 0)])
while queue:
    (x, y), clock = queue.popleft()
    phase = (clock + 1) % len(TIDE)
    for dx, dy in (*STEPS, (0, 0)):
        near = (x + dx, y + dy)
        if near not in ground or near in rocks or ground[near] < TIDE[phase]:
            continue
        if (near, phase) not in seen:
            seen.add((near, phase))
            earliest.setdefault(near, clock + 1)
            queue.append((near, clock + 1))

print(f"{len(earliest)} cells can be reached dry; the far shore at {earliest.get(goal)}")

# Part two: wading is allowed, but it is tiring and nobody can swim.
for max_depth in (1, 2, 3):
    origin = (start, 0)
    best = {origin: 0}
    came_from = {}
    frontier = [(0, 0, origin)]
    finish = None
    while frontier:
        _, effort, state = heapq.heappop(frontier)
        if effort > best[state]:
            continue
        (x, y), phase = state
        if (x, y) == goal:
            finish = state
            break
        phase = (phase + 1) % len(TIDE)
        for dx, dy in (*STEPS, (0, 0)):
            near = (x + dx, y + dy)
            if near not in ground or near in rocks:
                continue
            depth = max(0, TIDE[phase] - ground[near])
            if depth > max_depth:
                continue
            total = effort + (2 if dx or dy else 1) + 3 * depth
            following = (near, phase)
            if following not in best or total < best[following]:
                best[following] = total
                came_from[following] = state
                remaining = abs(goal[0] - near[0]) + abs(goal[1] - near[1])
                heapq.heappush(frontier, (total + remaining, total, following))

    if finish is None:
        print(f"depth {max_depth}: no crossing")
        continue
    route = [finish]
    while route[-1] in came_from:
        route.append(came_from[route[-1]])
    wet = sum(TIDE[phase] > ground[cell] for cell, phase in route)
    visited = {island_of[cell] for cell, _ in route if cell in island_of}
    print(
        f"depth {max_depth}: effort {best[finish]}, {len(route) - 1} turns, "
        f"{wet} wet, by way of {len(visited)} islands"
    )
