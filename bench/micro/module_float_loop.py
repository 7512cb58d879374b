"""A float loop at module level: an integral by the midpoint rule."""

steps = 8_000_000
width = 2.0 / steps
area = 0.0
for i in range(steps):
    x = (i + 0.5) * width
    y = 0.5 * (x * x + 1.0) - 0.5 / (x * x + 1.0)
    area += (1.0 + 0.5 * y * y) * width
print(area)
