"""Planning for a small print shop: recover the text, set it, and choose which jobs to take."""

from random import Random

VOCABULARY = """
a an and are as at be book but by can day each find for from hand have in ink into is
it letter line long make many more no not now of on one or other out page paper part press print
set so some than that the their them then there these they time to type up use was way we what when
which will with word write you"""
INFINITY = float("inf")


class Typesetter:
    def __init__(self, vocabulary):
        self.words = set(vocabulary)
        self.longest = max(map(len, vocabulary))

    def restore_spaces(self, text):
        """Split run-together text into as few known words as possible."""
        fewest = [0] + [INFINITY] * len(text)
        cut = [0] * (len(text) + 1)
        for end in range(1, len(text) + 1):
            for start in range(max(0, end - self.longest), end):
                if fewest[start] + 1 < fewest[end] and text[start:end] in self.words:
                    fewest[end] = fewest[start] + 1
                    cut[end] = start
        words, end = [], len(text)
        while end:
            words.append(text[cut[end] : end])
            end = cut[end]
        return words[::-1]

    @staticmethod
    def break_lines(words, width):
        """Minimize the sum of the cubes of the space that is left over."""
        n = len(words)
        badness = [INFINITY] * n + [0]
        next_line = [n] * n
        for i in reversed(range(n)):
            used = -1
            for j in range(i, n):
                used += len(words[j]) + 1
                if used > width:
                    break
                cost = badness[j + 1] + (0 if j == n - 1 else (width - used) ** 3)
                if cost < badness[i]:
                    badness[i], next_line[i] = cost, j + 1
        lines, i = [], 0
        while i < n:
            lines.append(" ".join(words[i : next_line[i]]))
            i = next_line[i]
        return badness[0], lines


def matches(pattern, text):
    """The proofreader's search, with ? for a letter and * for anything."""
    ok = [[False] * (len(text) + 1) for _ in range(len(pattern) + 1)]
    ok[0][0] = True
    for p, symbol in enumerate(pattern):
        done, row = ok[p], ok[p + 1]
        row[0] = done[0] and symbol == "*"
        for t, letter in enumerate(text):
            if symbol == "*":
                row[t + 1] = row[t] or done[t + 1]
            else:
                row[t + 1] = done[t] and symbol in ("?", letter)
    return ok[-1][-1]


def choose_jobs(jobs, minutes):
    profit = [[0] * (minutes + 1)]
    for _, duration, fee in jobs:
        above = profit[-1]
        row = above[:]
        for budget in range(duration, minutes + 1):
            if above[budget - duration] + fee > row[budget]:
                row[budget] = above[budget - duration] + fee
        profit.append(row)
    taken, budget = [], minutes
    for i in range(len(jobs), 0, -1):
        if profit[i][budget] != profit[i - 1][budget]:
            taken.append(jobs[i - 1][0])
            budget -= jobs[i - 1][1]
    return profit[-1][-1], taken


def cheapest_binding(sheets):
    """Joining two neighbouring stacks costs their combined thickness."""
    n = len(sheets)
    cost = [[0] * n for _ in range(n)]
    for first in range(n - 2, -1, -1):
        for last in range(first + 1, n):
            best = min(cost[first][k] + cost[k + 1][last] for k in range(first, last))
            cost[first][last] = best + sum(sheets[first : last + 1])
    return cost[0][-1]


rng = Random(1455)
vocabulary = VOCABULARY.split()
shop = Typesetter(vocabulary)
manuscript = shop.restore_spaces("".join(rng.choices(vocabulary, k=55_000)))
print(len(manuscript), "words")
for width in (40, 60, 72):
    ugliness, lines = shop.break_lines(manuscript, width)
    print(f"width {width}: {len(lines)} lines, badness {ugliness}: {lines[0]}")
for pattern in ("*print*press*", "the*", "*t?me*a?d*o?", "*book*page*ink*"):
    print(pattern, sum(matches(pattern, line) for line in lines))
jobs = [(f"job{n}", rng.randrange(30, 600), rng.randrange(20, 900)) for n in range(300)]
income, taken = choose_jobs(jobs, 20_000)
print("income", income, "from", len(taken), "jobs, such as", taken[:4])
print("binding costs", cheapest_binding([rng.randrange(4, 64) for _ in range(280)]))
