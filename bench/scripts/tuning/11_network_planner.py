"""Plan fibre between villages: k-d tree for neighbours, Kruskal for cables, a trie for routing."""

import random


class KdTree:
    __slots__ = ("axis", "high", "low", "village")

    def __init__(self, villages, axis=0):
        villages = sorted(villages, key=lambda village: village[axis])
        middle = len(villages) // 2
        self.axis = axis
        self.village = villages[middle]
        self.low = KdTree(villages[:middle], 1 - axis) if middle else None
        self.high = KdTree(villages[middle + 1 :], 1 - axis) if len(villages) > 2 else None

    def around(self, centre, reach, found):
        x, y, number = self.village
        squared = (x - centre[0]) ** 2 + (y - centre[1]) ** 2
        if squared <= reach * reach and number > centre[2]:
            found.append((squared, centre[2], number))
        offset = centre[self.axis] - self.village[self.axis]
        if self.low is not None and offset <= reach:
            self.low.around(centre, reach, found)
        if self.high is not None and offset >= -reach:
            self.high.around(centre, reach, found)
        return found


def merge(a, b):
    """Skew heaps, as (item, left, right) tuples that are never changed."""
    if a is None or b is None:
        return a or b
    if b[0] < a[0]:
        a, b = b, a
    item, left, right = a
    return item, merge(right, b), left


class DisjointSets:
    def __init__(self, n):
        self.leader = list(range(n))
        self.rank = [0] * n
        self.groups = n

    def find(self, i):
        while self.leader[i] != i:
            self.leader[i] = self.leader[self.leader[i]]
            i = self.leader[i]
        return i

    def union(self, i, j):
        i, j = self.find(i), self.find(j)
        if i == j:
            return False
        if self.rank[i] < self.rank[j]:
            i, j = j, i
        self.leader[j] = i
        self.rank[i] += self.rank[i] == self.rank[j]
        self.groups -= 1
        return True


class Prefix:
    __slots__ = ("branches", "gateway")

    def __init__(self):
        self.branches = [None, None]
        self.gateway = None

    def announce(self, address, length, gateway):
        node = self
        for position in range(length):
            bit = address >> (23 - position) & 1
            if node.branches[bit] is None:
                node.branches[bit] = Prefix()
            node = node.branches[bit]
        node.gateway = gateway

    def route(self, address):
        node, gateway, position = self, None, 23
        while node is not None:
            if node.gateway is not None:
                gateway = node.gateway
            node = node.branches[address >> position & 1] if position >= 0 else None
            position -= 1
        return gateway

    def pruned(self, inherited=None):
        """A copy without the routes that repeat what a shorter prefix says."""
        copy = Prefix()
        if self.gateway not in (None, inherited):
            copy.gateway = inherited = self.gateway
        copy.branches = [branch and branch.pruned(inherited) for branch in self.branches]
        return copy if copy.gateway is not None or any(copy.branches) else None

    def count(self):
        return 1 + sum(branch.count() for branch in self.branches if branch)


random.seed(404)
villages = [(random.randrange(40_000), random.randrange(40_000), n) for n in range(24_000)]
tree = KdTree(villages)
heap = None
for village in villages:
    for link in tree.around(village, 420, []):
        heap = merge(heap, (link, None, None))

networks = DisjointSets(len(villages))
cable = 0
while heap is not None:
    (squared, a, b), left, right = heap
    heap = merge(left, right)
    if networks.union(a, b):
        cable += round(squared**0.5)
print(f"{cable / 1000:.1f} km of cable make {networks.groups} networks")

table = Prefix()
for x, y, _ in villages:
    table.announce(random.getrandbits(24), random.randint(12, 24), x // 20_000 * 2 + y // 20_000)
compact = table.pruned()
print("routing table:", table.count(), "nodes,", compact.count(), "after pruning")
load = {}
for _ in range(30_000):
    address = random.getrandbits(24)
    gateway = compact.route(address)
    assert gateway == table.route(address)
    load[str(gateway)] = load.get(str(gateway), 0) + 1
print(sorted(load.items()))
