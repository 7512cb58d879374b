"""Index a word list three ways: a trie for completion, an AVL tree for ranks, and word families."""

import random


class TrieNode:
    def __init__(self):
        self.children = {}
        self.count = 0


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
        node.count += 1

    def complete(self, prefix, limit=3):
        node = self.root
        for letter in prefix:
            node = node.children.get(letter)
            if node is None:
                return []
        found = []
        self._collect(node, prefix, found)
        return [word for _, word in sorted(found)[:limit]]

    def _collect(self, node, word, found):
        if node.count:
            found.append((-node.count, word))
        for letter, child in node.children.items():
            self._collect(child, word + letter, found)


class AvlNode:
    def __init__(self, key):
        self.key = key
        self.left = None
        self.right = None
        self.height = 1
        self.size = 1


def height(node):
    return node.height if node else 0


def size(node):
    return node.size if node else 0


def update(node):
    node.height = 1 + max(height(node.left), height(node.right))
    node.size = 1 + size(node.left) + size(node.right)
    return node


def rotate_right(node):
    top = node.left
    node.left = top.right
    top.right = update(node)
    return update(top)


def rotate_left(node):
    top = node.right
    node.right = top.left
    top.left = update(node)
    return update(top)


def insert(node, key):
    if node is None:
        return AvlNode(key)
    if key < node.key:
        node.left = insert(node.left, key)
    elif key > node.key:
        node.right = insert(node.right, key)
    balance = height(node.left) - height(node.right)
    if balance > 1:
        if key > node.left.key:
            node.left = rotate_left(node.left)
        return rotate_right(node)
    if balance < -1:
        if key < node.right.key:
            node.right = rotate_right(node.right)
        return rotate_left(node)
    return update(node)


def nth(node, index):
    while index != size(node.left):
        if index < size(node.left):
            node = node.left
        else:
            index -= size(node.left) + 1
            node = node.right
    return node.key


class Family:
    """One member of a disjoint set."""

    def __init__(self):
        self.parent = self
        self.members = 1

    def find(self):
        if self.parent is not self:
            self.parent = self.parent.find()
        return self.parent

    def join(self, other):
        big, small = self.find(), other.find()
        if big is small:
            return
        if big.members < small.members:
            big, small = small, big
        small.parent = big
        big.members += small.members


def main():
    rng = random.Random(11)
    syllables = [c + v for c in "bdfgklmnprstv" for v in "aeiou"]
    words = ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(125_000)]

    trie = Trie()
    for word in words:
        trie.add(word)
    suggestions = {prefix: trie.complete(prefix) for prefix in syllables}
    print(trie.size, "trie nodes;", suggestions["ba"], suggestions["to"], trie.complete("xy"))

    root = None
    for word in words:
        root = insert(root, word)
    print(root.size, "distinct words in a tree of height", root.height)
    print("deciles:", [nth(root, root.size * i // 10) for i in range(10)])

    # Words that differ in one letter belong to the same family.
    families = {word: Family() for word in words}
    first_with_pattern = {}
    for word, family in families.items():
        for i in range(len(word)):
            family.join(first_with_pattern.setdefault(word[:i] + "_" + word[i + 1 :], family))
    sizes = sorted((f.members for f in families.values() if f.parent is f), reverse=True)
    print(len(sizes), "families; the largest have", sizes[:5])


if __name__ == "__main__":
    main()
