"""Clean up readings from a building's thermometers without holding them all in memory."""

import heapq
import itertools
import random
from collections import deque
from operator import itemgetter

MINUTES = 38 * 1440
BUILDING = {
    "north": {"ground": ["lobby", "canteen"], "first": ["lab", "office-1", "office-2"]},
    "south": {"ground": ["workshop", "store"], "first": {"east": ["library"], "west": ["studio"]}},
    "outside": ["roof"],
}


def rooms(node, prefix=()):
    if isinstance(node, dict):
        for name, child in node.items():
            yield from rooms(child, (*prefix, name))
    else:
        yield from ("/".join((*prefix, room)) for room in node)


def one_day(rng, base):
    """Temperatures in hundredths of a degree. Now and then the sensor drops out or spikes."""
    for minute in range(1440):
        roll = rng.random()
        if roll < 0.01:
            yield None
        else:
            value = base + 400 - abs(minute - 800) // 2 + int(roll * 60)
            yield value + 3000 if roll > 0.997 else value


def thermometer(seed):
    rng = random.Random(seed)
    for base in itertools.cycle([1900, 1950, 2100, 2050, 1800]):
        yield from one_day(rng, base + seed * 15)


def fill_gaps(values, last=2000):
    for value in values:
        if value is not None:
            last = value
        yield last


def windows(values, size):
    values = iter(values)
    window = deque(itertools.islice(values, size - 1), maxlen=size)
    for value in values:
        window.append(value)
        yield tuple(window)


def despike(values):
    for before, value, after in windows(values, 3):
        yield (before + after) // 2 if value - max(before, after) > 1000 else value


def smooth(values, size=5):
    return (sum(window) // size for window in windows(values, size))


def cleaned(seed):
    yield from itertools.islice(smooth(despike(fill_gaps(thermometer(seed)))), MINUTES)


def chunks(values, size):
    values = iter(values)
    while chunk := list(itertools.islice(values, size)):
        yield chunk


def warm_spells(values, limit):
    for warm, run in itertools.groupby(enumerate(values), key=lambda pair: pair[1] > limit):
        if warm:
            minutes = [minute for minute, _ in run]
            if len(minutes) >= 30:
                yield minutes[0], len(minutes)


def labelled(name, seed):
    for minute, value in enumerate(cleaned(seed)):
        yield minute, name, value


def main():
    names = list(rooms(BUILDING))
    for seed, name in enumerate(names):
        first, second, third = itertools.tee(cleaned(seed), 3)
        hourly = [sum(hour) // len(hour) for hour in chunks(first, 60)]
        jump = max(abs(b - a) for a, b in itertools.pairwise(second))
        spells = list(warm_spells(third, 2400))
        print(
            f"{name:26} {min(hourly) / 100:.2f} to {max(hourly) / 100:.2f}, jump {jump},"
            f" {len(spells)} warm spells of {sum(length for _, length in spells)} minutes"
        )

    merged = heapq.merge(*(labelled(name, seed) for seed, name in enumerate(names)))
    spreads = []
    for _, group in itertools.groupby(merged, key=itemgetter(0)):
        values = [value for _, _, value in group]
        spreads.append(max(values) - min(values))
    print("widest spread:", max(spreads), "always under 5 degrees:", all(s < 500 for s in spreads))

    for seed, name in enumerate(names[:-1]):
        pairs = zip(cleaned(seed), cleaned(len(names) - 1), strict=True)
        balance = itertools.accumulate(inside - outside for inside, outside in pairs)
        weekly = itertools.islice(balance, 1439, None, 7 * 1440)
        print(name.rsplit("/", 1)[1], [total // 6000 for total in weekly])


if __name__ == "__main__":
    main()
