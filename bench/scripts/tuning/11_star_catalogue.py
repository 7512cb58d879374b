"""Index a made-up star survey by place, name and brightness, and find its clusters."""

import random
from collections import Counter

STARS = 20000
SYLLABLES = ["al", "be", "cor", "du", "en", "fa", "gir", "ho", "ix", "ka", "lum", "or", "sha", "ve"]


class Star:
    def __init__(self, name, position, magnitude):
        self.name = name
        self.position = position
        self.magnitude = magnitude


class KdNode:
    def __init__(self, stars, axis=0):
        stars = sorted(stars, key=lambda star: star.position[axis])
        middle = len(stars) // 2
        before, after = stars[:middle], stars[middle + 1 :]
        self.axis = axis
        self.star = stars[middle]
        self.low = KdNode(before, 1 - axis) if before else None
        self.high = KdNode(after, 1 - axis) if after else None

    def within(self, point, radius):
        x, y = self.star.position
        found = [self.star] if (x - point[0]) ** 2 + (y - point[1]) ** 2 <= radius**2 else []
        gap = point[self.axis] - self.star.position[self.axis]
        if self.low and gap <= radius:
            found += self.low.within(point, radius)
        if self.high and gap >= -radius:
            found += self.high.within(point, radius)
        return found


class Trie:
    def __init__(self):
        self.children = {}
        self.stars = []

    def insert(self, star):
        node = self
        for letter in star.name:
            if letter not in node.children:
                node.children[letter] = Trie()
            node = node.children[letter]
        node.stars.append(star)

    def __iter__(self):
        yield from self.stars
        for child in self.children.values():
            yield from child

    def starting_with(self, prefix):
        node = self
        for letter in prefix:
            node = node.children.get(letter)
            if node is None:
                return []
        return list(node)


class Treap:
    """An immutable tree ordered by magnitude, so each edition of the survey stays valid."""

    __slots__ = ("left", "priority", "right", "size", "star")

    def __init__(self, star, priority, left=None, right=None):
        self.star = star
        self.priority = priority
        self.left = left
        self.right = right
        self.size = 1 + size(left) + size(right)

    def with_children(self, left, right):
        return Treap(self.star, self.priority, left, right)


def size(tree):
    return tree.size if tree else 0


def insert(tree, star, priority):
    if tree is None:
        return Treap(star, priority)
    if star.magnitude < tree.star.magnitude:
        child = insert(tree.left, star, priority)
        if child.priority > tree.priority:
            return child.with_children(child.left, tree.with_children(child.right, tree.right))
        return tree.with_children(child, tree.right)
    child = insert(tree.right, star, priority)
    if child.priority > tree.priority:
        return child.with_children(tree.with_children(tree.left, child.left), child.right)
    return tree.with_children(tree.left, child)


def nth_brightest(tree, n):
    while n != size(tree.left):
        if n < size(tree.left):
            tree = tree.left
        else:
            n -= size(tree.left) + 1
            tree = tree.right
    return tree.star


class Group:
    def __init__(self):
        self.parent = self
        self.members = 1

    def root(self):
        if self.parent is not self:
            self.parent = self.parent.root()
        return self.parent

    def merge(self, other):
        big, small = self.root(), other.root()
        if big is not small:
            if big.members < small.members:
                big, small = small, big
            small.parent = big
            big.members += small.members


def survey(rng):
    centres = [(rng.uniform(0, 360), rng.uniform(-80, 80)) for _ in range(150)]
    for _ in range(STARS):
        x, y = rng.choice(centres)
        scatter = rng.choice((1.5, 4, 25))
        name = "".join(rng.choices(SYLLABLES, k=rng.randint(3, 5)))
        yield Star(name, (rng.gauss(x, scatter), rng.gauss(y, scatter)), rng.triangular(0, 14, 12))


def main():
    rng = random.Random(451)
    stars = list(survey(rng))
    names, ranking, editions = Trie(), None, []
    for number, star in enumerate(stars, start=1):
        names.insert(star)
        ranking = insert(ranking, star, rng.random())
        if number % 100 == 0:
            editions.append(ranking)
    medians = {nth_brightest(edition, edition.size // 2).name for edition in editions}
    print(f"{len(editions)} editions had {len(medians)} different median stars")

    prefixes = {a + b: len(names.starting_with(a + b)) for a in SYLLABLES for b in SYLLABLES}
    print("commonest prefixes:", Counter(prefixes).most_common(3))

    sky = KdNode(stars)
    for reach in (0.4, 0.9):
        groups = {star: Group() for star in stars}
        for star in stars:
            for neighbour in sky.within(star.position, reach):
                groups[star].merge(groups[neighbour])
        sizes = sorted(group.members for group in groups.values() if group.root() is group)
        print(f"reach {reach}: {sum(n >= 10 for n in sizes)} clusters, largest {sizes[-3:]}")


if __name__ == "__main__":
    main()
