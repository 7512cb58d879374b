"""Heat spreading over a NumPy grid, one element at a time."""

import numpy as np


def relax(grid):
    change = 0.0
    for i in range(1, len(grid) - 1):
        for j in range(1, len(grid) - 1):
            mean = 0.25 * (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1])
            change += abs(mean - grid[i, j])
            grid[i, j] = mean
    return change


grid = np.zeros((100, 100))
grid[0] = 100.0
for _ in range(400):
    change = relax(grid)
print(change, grid[50, 50])
