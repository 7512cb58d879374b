"""Generate 100,000 functions and classes, and use each a few times."""


def use(function, kind):
    return function(kind())


total = 0
for i in range(100_000):
    space = {}
    exec(f"def f(a): return a.value + {i}\nclass C: value = {i}", space)
    for _ in range(3):
        total += use(space["f"], space["C"])
print(total)
