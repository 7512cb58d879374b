"""Recreational mathematics with lazy sequences that are chained like shell commands."""

from itertools import chain, combinations, compress, count, groupby, islice, starmap, takewhile


class Stream:
    def __init__(self, items):
        self.items = items

    def __iter__(self):
        yield from self.items

    def map(self, function):
        return Stream(function(item) for item in self)

    def where(self, test):
        return Stream(item for item in self if test(item))

    def flat_map(self, function):
        return Stream(chain.from_iterable(map(function, self)))

    def below(self, limit):
        return Stream(takewhile(lambda item: item < limit, self))

    def first(self, n):
        return Stream(islice(self, n))

    def pipe(self, stage):
        return Stream(stage(self))


def primes():
    yield 2
    upcoming = {}
    for n in count(3, 2):
        step = upcoming.pop(n, None)
        if step is None:
            upcoming[n * n] = 2 * n
            yield n
        else:
            upcoming[next(m for m in count(n + step, step) if m not in upcoming)] = step


def digits(n):
    while n:
        n, digit = divmod(n, 10)
        yield digit


def with_previous(items):
    items = iter(items)
    previous = next(items)
    for item in items:
        yield previous, item
        previous = item


def records(pairs):
    widest = 0
    for low, high in pairs:
        if high - low > widest:
            widest = high - low
            yield low, widest


def say(items):
    for value, run in groupby(items):
        yield sum(1 for _ in run)
        yield value


def partitions(n, largest, chosen=()):
    if n == 0:
        yield chosen
    for part in range(min(n, largest), 0, -1):
        yield from partitions(n - part, part, (*chosen, part))


def hanoi(discs, source="A", target="C", spare="B"):
    if discs:
        yield from hanoi(discs - 1, source, spare, target)
        yield discs, source, target
        yield from hanoi(discs - 1, spare, target, source)


def luhn_ok(number):
    doubled = (d * 2 if place % 2 else d for place, d in enumerate(digits(number)))
    return sum(d - 9 if d > 9 else d for d in doubled) % 10 == 0


def main():
    gaps = Stream(primes()).below(1_600_000).pipe(with_previous).pipe(records)
    print("record gaps:", list(gaps)[-3:])

    sevens = Stream(primes()).first(70_000).flat_map(digits).where(lambda d: d == 7)
    print("sevens in the first primes:", sum(1 for _ in sevens))

    sequence = Stream([1])
    for _ in range(45):
        sequence = sequence.pipe(say)
    print("look and say, digit sum:", sum(sequence))

    distinct = Stream(partitions(46, 46)).where(
        lambda parts: all(a > b for a, b in with_previous(parts))
    )
    print("partitions into distinct parts:", sum(distinct.map(bool)))

    onto_c = (turn for turn, (_, _, target) in enumerate(hanoi(18), 1) if target == "C")
    print("sum of the turns that move a disc to C:", sum(onto_c))

    cards = range(4_000_123_400_000, 4_000_123_560_000)
    print("valid card numbers:", len(list(compress(cards, map(luhn_ok, cards)))))

    squares = {n * n for n in range(1900)}
    hypotenuses = starmap(lambda a, b: a * a + b * b, combinations(range(1, 1300), 2))
    print("right triangles:", sum(h in squares for h in hypotenuses))


main()
