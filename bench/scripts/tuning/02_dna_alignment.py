"""Compare a gene between related species: distances, alignments and folding."""

import random

MATCH = 2
MISMATCH = -1
GAP = -2
PAIRS = {"AT", "TA", "GC", "CG"}


def mutate(sequence, rate, rng):
    out = []
    for base in sequence:
        roll = rng.random()
        if roll < rate / 4:
            continue
        if roll < rate / 2:
            out.append(rng.choice("ACGT"))
        out.append(rng.choice("ACGT") if roll < rate else base)
    return "".join(out)


def edit_distance(a, b):
    table = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    for i in range(len(a) + 1):
        table[i][0] = i
    for j in range(len(b) + 1):
        table[0][j] = j
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + cost)
    return table[-1][-1]


def score(x, y):
    return MATCH if x == y else MISMATCH


def align(a, b):
    """Needleman-Wunsch. Returns the score and both strings with gaps put in."""
    rows, cols = len(a) + 1, len(b) + 1
    table = [[0] * cols for _ in range(rows)]
    for i in range(rows):
        table[i][0] = i * GAP
    for j in range(cols):
        table[0][j] = j * GAP
    for i in range(1, rows):
        for j in range(1, cols):
            diagonal = table[i - 1][j - 1] + score(a[i - 1], b[j - 1])
            up = table[i - 1][j] + GAP
            left = table[i][j - 1] + GAP
            table[i][j] = max(diagonal, up, left)

    top, bottom = "", ""
    i, j = len(a), len(b)
    while i > 0 or j > 0:
        if i > 0 and j > 0 and table[i][j] == table[i - 1][j - 1] + score(a[i - 1], b[j - 1]):
            top, bottom = a[i - 1] + top, b[j - 1] + bottom
            i -= 1
            j -= 1
        elif i > 0 and table[i][j] == table[i - 1][j] + GAP:
            top, bottom = a[i - 1] + top, "-" + bottom
            i -= 1
        else:
            top, bottom = "-" + top, b[j - 1] + bottom
            j -= 1
    return table[-1][-1], top, bottom


def longest_shared_run(a, b):
    lengths = [[0] * (len(b) + 1) for _ in range(len(a) + 1)]
    longest, end = 0, 0
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            if x == y:
                lengths[i][j] = lengths[i - 1][j - 1] + 1
                if lengths[i][j] > longest:
                    longest, end = lengths[i][j], i
    return a[end - longest : end]


def max_base_pairs(strand):
    """Nussinov folding, with loops of at least three bases."""
    n = len(strand)
    best = [[0] * n for _ in range(n)]
    for span in range(4, n):
        for i in range(n - span):
            j = i + span
            value = best[i][j - 1]
            for k in range(i, j - 3):
                if strand[k] + strand[j] in PAIRS:
                    before = best[i][k - 1] if k > i else 0
                    value = max(value, before + 1 + best[k + 1][j - 1])
            best[i][j] = value
    return best[0][n - 1]


def main():
    rng = random.Random(42)
    ancestor = "".join(rng.choice("ACGT") for _ in range(680))
    rates = {"human": 0.02, "chimp": 0.03, "mouse": 0.15, "chicken": 0.25, "zebrafish": 0.4}
    genes = {name: mutate(ancestor, rate, rng) for name, rate in rates.items()}
    names = list(genes)

    print("Edit distances")
    for i, first in enumerate(names):
        for second in names[i + 1 :]:
            print(f"  {first:10} {second:10} {edit_distance(genes[first], genes[second]):4}")

    for name in names[1:]:
        total, top, bottom = align(genes["human"], genes[name])
        same = sum(1 for x, y in zip(top, bottom, strict=True) if x == y)
        print(f"human / {name}: score {total}, {same / len(top):.1%} identical")
        print("  " + top[:70])
        print("  " + bottom[:70])
        print("  longest shared run:", longest_shared_run(genes["human"], genes[name])[:50])

    for name in names:
        print(name, "folds into", max_base_pairs(genes[name][:180]), "pairs")


if __name__ == "__main__":
    main()
