"""Expand the recurring bookings of a community centre and look for clashes and idle spells."""

import heapq
import random
from collections import deque, namedtuple
from itertools import accumulate, batched, chain, count, cycle, groupby, pairwise, takewhile
from operator import attrgetter

DAY = 24 * 60
YEARS = 60
ROOMS = ["main hall", "annexe", "kitchen", "loft", "studio", "stage", "library", "garden room"]
CLUBS = ["choir", "judo", "pottery", "toddlers", "bridge", "drama", "yoga", "radio"]

Booking = namedtuple("Booking", "start end room club")


def weekly(weekday, every=1):
    yield from count(weekday, 7 * every)


def in_terms(days):
    """Keep the first ten weeks of every thirteen."""
    return (day for day in days if day // 7 % 13 < 10)


def uneven(first, gaps):
    yield from accumulate(cycle(gaps), initial=first)


def cancel_some(days, rng):
    for day in days:
        if rng.random() > 0.06:
            yield day


def series(rng):
    match rng.randrange(3):
        case 0:
            days = weekly(rng.randrange(7), rng.choice([1, 1, 2]))
        case 1:
            days = in_terms(weekly(rng.randrange(5)))
        case _:
            days = uneven(rng.randrange(7), [rng.randint(2, 12) for _ in range(3)])
    room, club = rng.choice(ROOMS), rng.choice(CLUBS)
    begins, length = rng.randrange(8 * 60, 21 * 60, 30), rng.choice([45, 60, 90, 120])
    for day in takewhile(lambda day: day < YEARS * 364, cancel_some(days, rng)):
        start = day * DAY + begins
        yield Booking(start, start + length, room, club)


def programme(node):
    """Walk a nested list of seeds, one for each series."""
    if isinstance(node, list):
        for child in node:
            yield from programme(child)
    else:
        yield series(random.Random(node))


def by_day(bookings):
    for day, group in groupby(bookings, key=lambda booking: booking.start // DAY):
        yield day, list(group)


def by_room(bookings):
    room_of = attrgetter("room")
    for _, group in groupby(sorted(bookings, key=room_of), key=room_of):
        yield list(group)


def clashes(bookings):
    for position, first in enumerate(bookings, 1):
        for second in bookings[position:]:
            if second.start >= first.end:
                break
            yield first, second


def busy_spells(bookings):
    start, end = bookings[0].start, bookings[0].end
    for booking in bookings[1:]:
        if booking.start > end:
            yield start, end
            start = booking.start
        end = max(end, booking.end)
    yield start, end


def summarise(days):
    for day, bookings in days:
        rooms = list(by_room(bookings))
        clashing = sum(1 for _ in chain.from_iterable(clashes(room) for room in rooms))
        used = sum(end - start for room in rooms for start, end in busy_spells(room))
        gaps = (later[0] - earlier[1] for earlier, later in pairwise(busy_spells(bookings)))
        yield day, clashing, used, max(gaps, default=0)


def moving_average(values, width):
    window = deque(maxlen=width)
    for value in values:
        window.append(value)
        if len(window) == width:
            yield sum(window) / width


def main():
    seeds = [[list(range(n, n + 10)) for n in range(m, m + 120, 10)] for m in (0, 120, 240)]
    diary = heapq.merge(*programme(seeds))
    days, clashing, used, idle = zip(*summarise(by_day(diary)), strict=True)
    weeks = (sum(week) / 60 for week in batched(used, 7, strict=False))
    hours, week = max((mean, n) for n, mean in enumerate(moving_average(weeks, 4)))
    calm = [day for day, n, gap in zip(days, clashing, idle, strict=True) if n < 10 and gap > 30]
    print(f"{len(days)} days in use, {sum(clashing)} clashes, {len(calm)} calm days")
    print(f"busiest four weeks start in week {week}: {hours:.1f} hours a week")
    print(f"longest idle spell: {max(idle)} minutes")


if __name__ == "__main__":
    main()
