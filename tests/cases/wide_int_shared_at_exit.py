"""An exit rebuilds a wide int that is both a local and a part of another one."""


def step(n, whole, part, items):
    whole, part = part, (n - n) % 2**64
    whole = (part := part - 7) + 1
    first = items[1] % 1
    return [part, whole, first, part]


results = []
for turn in range(3000):
    try:
        results.append(step(2, 12345, 10, [1, 12345] if turn < 2000 else (1, 2.5)))
    except TypeError as error:
        results.append(str(error))
print(sorted(set(map(str, results))))
