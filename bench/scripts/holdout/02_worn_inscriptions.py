"""Restore worn inscriptions: split them into words, parse them and set them on plaques."""

import random

STONES = 450
LEXICON = {
    "Det": ["the", "a", "this", "every", "our"],
    "Adj": ["old", "bold", "northern", "faithful", "broken", "great"],
    "Noun": ["mason", "bridge", "king", "well", "gate", "river", "son", "tower", "ridge"],
    "Verb": ["built", "guards", "raised", "mended", "crossed", "honours"],
    "Prep": ["near", "for", "under", "beside", "at"],
}
RULES = [
    ("S", "NP", "VP"),
    ("NP", "Det", "Noun"),
    ("NP", "NP", "PP"),
    ("Noun", "Adj", "Noun"),
    ("VP", "Verb", "NP"),
    ("VP", "VP", "PP"),
    ("PP", "Prep", "NP"),
]
TAGS = {word: tag for tag, words in LEXICON.items() for word in words}


def compose(rng):
    phrase = ["Det", "Noun"]
    long_phrase = ["Det", "Adj", "Noun"]
    tags = [*long_phrase, "Verb", *phrase]
    for _ in range(rng.randint(3, 8)):
        tags += ["Prep", *rng.choice([phrase, long_phrase])]
    return [rng.choice(LEXICON[tag]) for tag in tags]


def weather(text, rng):
    return "".join("?" if rng.random() < 0.16 else letter for letter in text)


def fits(word, text, start):
    for offset, letter in enumerate(word):
        seen = text[start + offset]
        if seen != "?" and seen != letter:
            return False
    return True


def segment(text):
    """Return the reading with the fewest words."""
    best = [None] * (len(text) + 1)
    best[0] = []
    for end in range(1, len(text) + 1):
        for word in TAGS:
            start = end - len(word)
            if start < 0 or best[start] is None or not fits(word, text, start):
                continue
            if best[end] is None or len(best[start]) + 1 < len(best[end]):
                best[end] = [*best[start], word]
    return best[-1]


def count_parses(words):
    n = len(words)
    chart = [[{} for _ in range(n + 1)] for _ in range(n)]
    for i, word in enumerate(words):
        chart[i][i + 1][TAGS[word]] = 1
    for span in range(2, n + 1):
        for i in range(n - span + 1):
            j = i + span
            cell = chart[i][j]
            for k in range(i + 1, j):
                left, right = chart[i][k], chart[k][j]
                if not left or not right:
                    continue
                for head, first, second in RULES:
                    if first in left and second in right:
                        cell[head] = cell.get(head, 0) + left[first] * right[second]
    return chart[0][n].get("S", 0)


def edit_distance(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a) + 1):
        table[i][0] = i
    for j in range(len(b) + 1):
        table[0][j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            change = 0 if a[i - 1] == b[j - 1] else 1
            table[i][j] = min(
                table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + change
            )
    return table[-1][-1]


def plaque(words, rows):
    """Break the words into the given number of rows, as evenly as possible."""
    n = len(words)
    cost = [[float("inf")] * (n + 1) for _ in range(rows + 1)]
    cut = [[0] * (n + 1) for _ in range(rows + 1)]
    cost[0][0] = 0
    for row in range(1, rows + 1):
        for end in range(row, n + 1):
            for start in range(row - 1, end):
                total = cost[row - 1][start] + len(" ".join(words[start:end])) ** 2
                if total < cost[row][end]:
                    cost[row][end], cut[row][end] = total, start
    lines = []
    for row in range(rows, 0, -1):
        lines.append(" ".join(words[cut[row][n] : n]))
        n = cut[row][n]
    return lines[::-1]


def main():
    rng = random.Random(1204)
    errors = grammatical = 0
    plaques = []
    for _ in range(STONES):
        original = compose(rng)
        reading = segment(weather("".join(original), rng))
        errors += edit_distance(" ".join(original), " ".join(reading))
        parses = count_parses(reading)
        grammatical += parses > 0
        plaques.append((parses, plaque(reading, 4)))
    parses, lines = max(plaques)
    print(f"{grammatical} of {STONES} readings are grammatical, {errors} letters are wrong")
    print(f"the most ambiguous has {parses} parses:")
    for line in lines:
        print(line.upper().center(60).rstrip())


if __name__ == "__main__":
    main()
