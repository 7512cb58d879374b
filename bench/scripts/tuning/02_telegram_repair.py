"""Restore telegrams that lost their spaces and some letters, then parse and typeset them."""

import random

TELEGRAMS = 125
LEXICON = {
    "Det": ["the", "a", "our", "no", "every"],
    "Noun": ["ship", "cargo", "harbour", "captain", "storm", "timber", "agent", "engine", "letter"],
    "Verb": ["awaits", "carries", "delays", "needs", "reports", "leaves"],
    "Prep": ["near", "with", "from", "after", "without"],
}
RULES = [
    ("S", "NP", "VP"),
    ("NP", "Det", "Noun"),
    ("NP", "NP", "PP"),
    ("VP", "Verb", "NP"),
    ("VP", "VP", "PP"),
    ("PP", "Prep", "NP"),
]
WORDS = [word for group in LEXICON.values() for word in group]
INFINITY = float("inf")


def compose(rng):
    shape = ["Det", "Noun", "Verb", "Det", "Noun"] + ["Prep", "Det", "Noun"] * rng.randint(2, 7)
    return [rng.choice(LEXICON[kind]) for kind in shape]


def garble(words, rng):
    letters = []
    for letter in "".join(words):
        roll = rng.random()
        if roll < 0.02:
            continue
        letters.append(rng.choice("etaoinshr") if roll < 0.05 else letter)
    return "".join(letters)


def prefix_distances(word, text):
    """Return the edit distance from word to each prefix of text."""
    table = [[0] * (len(text) + 1) for _ in range(len(word) + 1)]
    table[0] = list(range(len(text) + 1))
    for i in range(1, len(word) + 1):
        table[i][0] = i
        for j in range(1, len(text) + 1):
            if word[i - 1] == text[j - 1]:
                table[i][j] = table[i - 1][j - 1]
            else:
                table[i][j] = 1 + min(table[i - 1][j], table[i][j - 1], table[i - 1][j - 1])
    return table[-1]


def restore(text):
    """Split text into known words with as few corrections as possible."""
    cost = [0] + [INFINITY] * len(text)
    choice = [None] * (len(text) + 1)
    for begin in range(len(text)):
        for word in WORDS:
            distances = prefix_distances(word, text[begin : begin + len(word) + 1])
            for length in range(1, len(distances)):
                total = cost[begin] + 10 * distances[length] + 1
                if total < cost[begin + length]:
                    cost[begin + length] = total
                    choice[begin + length] = (begin, word)
    words = []
    end = len(text)
    while end:
        end, word = choice[end]
        words.append(word)
    return words[::-1]


def count_readings(words):
    n = len(words)
    chart = [[{} for _ in range(n + 1)] for _ in range(n)]
    for i, word in enumerate(words):
        chart[i][i + 1] = {kind: 1 for kind, group in LEXICON.items() if word in group}
    for span in range(2, n + 1):
        for i in range(n - span + 1):
            cell = chart[i][i + span]
            for split in range(i + 1, i + span):
                left, right = chart[i][split], chart[split][i + span]
                for head, first, second in RULES:
                    if first in left and second in right:
                        cell[head] = cell.get(head, 0) + left[first] * right[second]
    return chart[0][n].get("S", 0)


def words_in_common(sent, received):
    table = [[0] * (len(received) + 1) for _ in range(len(sent) + 1)]
    for i, a in enumerate(sent):
        for j, b in enumerate(received):
            if a == b:
                table[i + 1][j + 1] = table[i][j] + 1
            else:
                table[i + 1][j + 1] = max(table[i][j + 1], table[i + 1][j])
    return table[-1][-1]


def typeset(words, width):
    n = len(words)
    badness = [INFINITY] * n + [0]
    breaks = [n] * n
    for i in reversed(range(n)):
        used = -1
        for j in range(i, n):
            used += len(words[j]) + 1
            if used > width:
                break
            total = badness[j + 1] + (0 if j == n - 1 else (width - used) ** 2)
            if total < badness[i]:
                badness[i], breaks[i] = total, j + 1
    lines = []
    i = 0
    while i < n:
        lines.append(" ".join(words[i : breaks[i]]))
        i = breaks[i]
    return lines


def main():
    rng = random.Random(1866)
    sent_total = recovered = 0
    readings = []
    bulletin = []
    for _ in range(TELEGRAMS):
        sent = compose(rng)
        received = restore(garble(sent, rng))
        sent_total += len(sent)
        recovered += words_in_common(sent, received)
        readings.append(count_readings(received))
        bulletin += [*received, "STOP"]
    print(f"recovered {recovered} of {sent_total} words")
    print(f"{sum(map(bool, readings))} grammatical, with up to {max(readings)} readings")
    for width in (32, 48, 64):
        lines = typeset(bulletin, width)
        print(f"{len(lines):4} lines: {lines[0]}")


if __name__ == "__main__":
    main()
