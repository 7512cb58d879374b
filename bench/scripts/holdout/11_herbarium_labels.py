"""Merge misspelt plant names on herbarium sheets and keep a versioned shelf list."""

import random

SPECIES = 2800
SHEETS = 44000
SYLLABLES = ["ra", "len", "thi", "mo", "cus", "pha", "ne", "dro", "vi", "sa", "tum", "go", "bel"]


class TrieNode:
    def __init__(self):
        self.children = {}
        self.word = None


class Trie:
    def __init__(self):
        self.root = TrieNode()
        self.size = 1

    def add(self, word):
        node = self.root
        for letter in word:
            if letter not in node.children:
                node.children[letter] = TrieNode()
                self.size += 1
            node = node.children[letter]
        node.word = word

    def near(self, word):
        """Return the stored words that differ from this one in at most one letter."""
        found = []
        stack = [(self.root, 0, False)]
        while stack:
            node, depth, slipped = stack.pop()
            if depth == len(word):
                if node.word is not None:
                    found.append(node.word)
                continue
            for letter, child in node.children.items():
                if letter == word[depth]:
                    stack.append((child, depth + 1, slipped))
                elif not slipped:
                    stack.append((child, depth + 1, True))
        return found


class Synonyms:
    def __init__(self):
        self.parent = {}
        self.size = {}

    def find(self, name):
        self.parent.setdefault(name, name)
        while self.parent[name] != name:
            self.parent[name] = self.parent[self.parent[name]]
            name = self.parent[name]
        return name

    def union(self, first, second):
        first, second = self.find(first), self.find(second)
        if first == second:
            return
        if self.size.get(first, 1) < self.size.get(second, 1):
            first, second = second, first
        self.parent[second] = first
        self.size[first] = self.size.get(first, 1) + self.size.pop(second, 1)


class Shelf:
    """A node of an AVL tree that is never changed, so old versions stay valid."""

    __slots__ = ("height", "key", "left", "right")

    def __init__(self, left, key, right):
        self.left, self.key, self.right = left, key, right
        self.height = 1 + max(height(left), height(right))


def height(tree):
    return tree.height if tree else 0


def balanced(left, key, right):
    if height(left) > height(right) + 1:
        if height(left.left) >= height(left.right):
            return Shelf(left.left, left.key, Shelf(left.right, key, right))
        mid = left.right
        return Shelf(Shelf(left.left, left.key, mid.left), mid.key, Shelf(mid.right, key, right))
    if height(right) > height(left) + 1:
        if height(right.right) >= height(right.left):
            return Shelf(Shelf(left, key, right.left), right.key, right.right)
        mid = right.left
        return Shelf(Shelf(left, key, mid.left), mid.key, Shelf(mid.right, right.key, right.right))
    return Shelf(left, key, right)


def insert(tree, key):
    if tree is None:
        return Shelf(None, key, None)
    if key < tree.key:
        return balanced(insert(tree.left, key), tree.key, tree.right)
    return balanced(tree.left, tree.key, insert(tree.right, key))


def count_between(tree, low, high):
    if tree is None:
        return 0
    if tree.key < low:
        return count_between(tree.right, low, high)
    if tree.key >= high:
        return count_between(tree.left, low, high)
    return 1 + count_between(tree.left, low, high) + count_between(tree.right, low, high)


def make_labels(rng):
    names = ["".join(rng.choices(SYLLABLES, k=rng.randint(4, 6))) for _ in range(SPECIES)]
    labels = []
    for name in rng.choices(names, k=SHEETS):
        if rng.random() < 0.4:
            spot = rng.randrange(len(name))
            name = name[:spot] + rng.choice("aeioumnrl") + name[spot + 1 :]
        labels.append(name)
    return labels


def main():
    labels = make_labels(random.Random(1753))
    trie, synonyms = Trie(), Synonyms()
    for label in dict.fromkeys(labels):
        for other in trie.near(label):
            synonyms.union(other, label)
        trie.add(label)

    shelf, versions = None, []
    for number, label in enumerate(labels, 1):
        shelf = insert(shelf, (synonyms.find(label), number))
        if number % 2000 == 0:
            versions.append(shelf)

    species = {synonyms.find(label) for label in labels}
    growth = [count_between(version, ("m",), ("r",)) for version in versions]
    print(f"{trie.size} trie nodes, {len(species)} species, shelf height {height(shelf)}")
    print(f"most spellings of one name: {max(synonyms.size.values())}")
    print("sheets in the M to Q cabinet:", growth[::6])


if __name__ == "__main__":
    main()
