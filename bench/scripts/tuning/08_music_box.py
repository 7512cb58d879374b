"""Arrange generated tunes as a canon and punch them onto music-box paper rolls."""

import heapq
import random
from collections import Counter, deque
from itertools import accumulate, batched, chain, count, cycle, groupby, islice, pairwise, takewhile
from operator import itemgetter

TICKS = 190000
SCALE = (0, 2, 4, 5, 7, 9, 11)
NAMES = ["C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"]
RHYTHMS = [(2, 2, 4), (3, 1, 2, 2), (1, 1, 2, 4), (4, 4), (2, 1, 1, 2, 2)]


def motif(rng):
    degrees = accumulate(rng.choice((-2, -1, -1, 1, 1, 2)) for _ in range(rng.randint(4, 7)))
    return list(zip(degrees, cycle(rng.choice(RHYTHMS))))


def shifted(notes, steps):
    for degree, length in notes:
        yield degree + steps, length


def develop(theme, depth, rng):
    """Spin a theme out into nested statements, answers and returns."""
    if depth == 0:
        yield from theme
        return
    yield from develop(theme, depth - 1, rng)
    answer = theme[::-1] if rng.random() < 0.5 else [(-d, length) for d, length in theme]
    yield from shifted(develop(answer, depth - 1, rng), rng.choice((-3, 2, 4)))
    if depth % 2:
        yield from develop(theme, depth - 1, rng)


def endless_tune(seed):
    rng = random.Random(seed)
    while True:
        yield from develop(motif(rng), rng.randint(2, 4), rng)


def ornament(notes):
    for i, ((degree, length), (following, _)) in enumerate(pairwise(notes)):
        if length >= 4 and i % 3 == 0:
            yield from ((degree + turn, length // 4) for turn in (0, 1, 0, -1))
        elif abs(following - degree) == 2 and length == 2:
            yield degree, 1
            yield (degree + following) // 2, 1
        else:
            yield degree, length


def perform(notes, tonic, entry):
    tick = entry
    for degree, length in notes:
        octave, step = divmod(degree, len(SCALE))
        yield tick, tonic + 12 * octave + SCALE[step]
        tick += length


def bass_line():
    roots = chain.from_iterable((root, root + 7) for root in cycle((48, 53, 55, 48)))
    return zip(count(0, 8), roots)


def fit_comb(events, lowest=48, highest=84):
    for tick, pitch in events:
        while pitch < lowest:
            pitch += 12
        while pitch > highest:
            pitch -= 12
        yield tick, pitch


def playable(events, dropped, recovery=2):
    """Leave out notes whose tooth is still ringing."""
    last_struck = {}
    for tick, pitch in events:
        if tick - last_struck.get(pitch, -recovery) < recovery:
            dropped[pitch] += 1
        else:
            last_struck[pitch] = tick
            yield tick, pitch


def rows(events):
    expected = 0
    for tick, group in groupby(events, key=itemgetter(0)):
        yield from (() for _ in range(tick - expected))
        yield tuple(pitch for _, pitch in group)
        expected = tick + 1


def moving_average(values, size):
    window = deque(islice(values, size - 1), maxlen=size)
    for value in values:
        window.append(value)
        yield sum(window) / size


def clashes(bars, holes):
    for bar in bars:
        holes.update(pitch % 12 for pitch in chain.from_iterable(bar))
        yield sum((b - a) % 12 in (1, 2, 6, 11) for row in bar for a, b in pairwise(row))


def main():
    for number, seed in enumerate((3, 14, 15), start=1):
        voices = [
            perform(ornament(endless_tune(seed)), tonic, entry)
            for tonic, entry in zip((72, 60, 72), (0, 16, 40), strict=True)
        ]
        score = takewhile(lambda event: event[0] < TICKS, heapq.merge(bass_line(), *voices))
        dropped, holes = Counter(), Counter()
        bars = batched(rows(playable(fit_comb(score), dropped)), 16, strict=False)
        tension = moving_average(clashes(bars, holes), 8)
        bar, peak = max(enumerate(tension), key=itemgetter(1))
        common = " ".join(NAMES[pitch] for pitch, _ in holes.most_common(3))
        print(
            f"roll {number}: {holes.total()} holes, {dropped.total()} dropped, "
            f"mostly {common}, harshest at bar {bar} ({peak:.2f})"
        )


if __name__ == "__main__":
    main()
