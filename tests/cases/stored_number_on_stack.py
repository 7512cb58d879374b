"""An exit after an escape meets a number that is both on the stack and in a stored local."""

import collections


class Key:
    def __init__(self, n):
        pass


def staged(turn):
    for i in range(100):
        if i == turn:
            Key.__hash__ = None
        yield


def main(base, counts, table):
    low = -3
    others = collections.Counter()
    two = 2
    zero = 0
    ticks = staged(11)
    t = -1
    while t < 14:
        counts[Key((low + others[Key(two % 5)]) % 5)] += (base - low - table["a"]) % 100
        next(ticks)
        table[(zero & 3) * 1024] = ~(base >> 32) % 2001 - 1000


for arguments in [
    (0, collections.Counter(), {"a": 3, "b": 2}),
    (2**70, collections.defaultdict(lambda: 17), 1),
]:
    try:
        main(*arguments)
    except TypeError as error:
        print(error, sorted(arguments[1].values()))
