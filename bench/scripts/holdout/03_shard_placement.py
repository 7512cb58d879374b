"""Compare four ways of placing keys on shards by how many move when a shard is added."""

from bisect import bisect_left

MASK32 = 0xFFFFFFFF
MASK64 = 0xFFFFFFFFFFFFFFFF
KEYS = 105000
SHARDS = 9


class Pcg32:
    def __init__(self, seed, stream):
        self.increment = (stream << 1 | 1) & MASK64
        self.state = (seed + self.increment) & MASK64
        self.next()

    def next(self):
        old = self.state
        self.state = (old * 6364136223846793005 + self.increment) & MASK64
        word = ((old >> 18 ^ old) >> 27) & MASK32
        turn = old >> 59
        return (word >> turn | word << (-turn & 31)) & MASK32

    def below(self, bound):
        return self.next() * bound >> 32


def xorshift32(state):
    while True:
        state ^= (state << 13) & MASK32
        state ^= state >> 17
        state ^= (state << 5) & MASK32
        yield state


def fnv1a(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = ((value ^ byte) * 0x100000001B3) & MASK64
    return value


def mix64(value):
    value = ((value ^ value >> 30) * 0xBF58476D1CE4E5B9) & MASK64
    value = ((value ^ value >> 27) * 0x94D049BB133111EB) & MASK64
    return value ^ value >> 31


def mix32(value):
    value = ((value ^ value >> 16) * 0x85EBCA6B) & MASK32
    value = ((value ^ value >> 13) * 0xC2B2AE35) & MASK32
    return value ^ value >> 16


def fletcher(values):
    low = high = 0
    for value in values:
        low = (low + value) % 65535
        high = (high + low) % 65535
    return high << 16 | low


def place_on_ring(keys, shards):
    points = sorted(
        (mix64(fnv1a(f"shard-{shard}/{copy}".encode())), shard)
        for shard in range(shards)
        for copy in range(120)
    )
    positions = [position for position, _ in points]
    return [points[bisect_left(positions, key) % len(points)][1] for key in keys]


def place_by_jump(keys, shards):
    owners = []
    for key in keys:
        shard, candidate = -1, 0
        while candidate < shards:
            shard = candidate
            key = (key * 2862933555777941757 + 1) & MASK64
            candidate = ((shard + 1) << 31) // ((key >> 33) + 1)
        owners.append(shard)
    return owners


def place_by_rendezvous(keys, shards):
    stream = xorshift32(2024)
    salts = [next(stream) for _ in range(shards)]
    owners = []
    for key in keys:
        folded = (key ^ key >> 32) & MASK32
        scores = [mix32(folded ^ salt) for salt in salts]
        owners.append(scores.index(max(scores)))
    return owners


def place_by_table(keys, shards, size=8191):
    """Let the shards take turns claiming slots of a table of prime size."""
    cursors = [mix64(shard + 1) % size for shard in range(shards)]
    strides = [pow(17, shard + 40, size) for shard in range(shards)]
    table = [None] * size
    for turn in range(size):
        shard = turn % shards
        while table[cursors[shard]] is not None:
            cursors[shard] = (cursors[shard] + strides[shard]) % size
        table[cursors[shard]] = shard
    return [table[key % size] for key in keys]


def main():
    rng = Pcg32(77, 5)
    kinds = ["photo", "profile", "thread", "invoice"]
    names = [f"{kinds[rng.below(4)]}/{rng.below(900)}/{rng.next():08x}" for _ in range(KEYS)]
    keys = [mix64(fnv1a(name.encode())) for name in names]
    for place in (place_on_ring, place_by_jump, place_by_rendezvous, place_by_table):
        before = place(keys, SHARDS)
        after = place(keys, SHARDS + 1)
        moved = sum(old != new for old, new in zip(before, after, strict=True))
        fullest = max(after.count(shard) for shard in range(SHARDS + 1))
        print(
            f"{place.__name__:20} moved {moved / KEYS:6.2%}  "
            f"fullest {fullest / KEYS:6.2%}  check {fletcher(after):08x}"
        )


if __name__ == "__main__":
    main()
