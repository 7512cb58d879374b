"""Which hash should the cache use? Check bucket spread and avalanche for a few candidates."""

MASK32 = 0xFFFFFFFF
MASK64 = 0xFFFFFFFFFFFFFFFF
BUCKETS = 1024
KEY_COUNT = 29000


class SplitMix64:
    def __init__(self, seed):
        self.state = seed

    def next(self):
        self.state = (self.state + 0x9E3779B97F4A7C15) & MASK64
        z = self.state
        z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & MASK64
        z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & MASK64
        return z ^ (z >> 31)

    def below(self, n):
        return self.next() % n


def rotl32(x, r):
    return ((x << r) | (x >> (32 - r))) & MASK32


def djb2(data):
    h = 5381
    for byte in data:
        h = (h * 33 + byte) & MASK32
    return h


def fnv1a_64(data):
    h = 0xCBF29CE484222325
    for byte in data:
        h ^= byte
        h = (h * 0x100000001B3) & MASK64
    return (h ^ (h >> 32)) & MASK32


def polynomial(data):
    h = 0
    for byte in data:
        h = (h * 911382323 + byte) % 1_000_000_007
    return h


def murmur3(data, seed=0):
    h = seed
    whole = len(data) - len(data) % 4
    for i in range(0, whole, 4):
        k = data[i] | data[i + 1] << 8 | data[i + 2] << 16 | data[i + 3] << 24
        k = rotl32((k * 0xCC9E2D51) & MASK32, 15)
        h ^= (k * 0x1B873593) & MASK32
        h = (rotl32(h, 13) * 5 + 0xE6546B64) & MASK32
    if whole < len(data):
        k = int.from_bytes(data[whole:], "little")
        k = rotl32((k * 0xCC9E2D51) & MASK32, 15)
        h ^= (k * 0x1B873593) & MASK32
    h ^= len(data)
    h = ((h ^ (h >> 16)) * 0x85EBCA6B) & MASK32
    h = ((h ^ (h >> 13)) * 0xC2B2AE35) & MASK32
    return h ^ (h >> 16)


def make_crc_table():
    table = []
    for n in range(256):
        for _ in range(8):
            n = (n >> 1) ^ 0xEDB88320 if n & 1 else n >> 1
        table.append(n)
    return table


CRC_TABLE = make_crc_table()


def crc32(data):
    crc = MASK32
    for byte in data:
        crc = CRC_TABLE[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    return crc ^ MASK32


def make_keys(rng):
    kinds = ["user", "cart", "product", "thumbnail"]
    return [
        f"{kinds[rng.below(4)]}:{i}:{rng.below(1 << 40):x}:v{rng.below(5)}".encode()
        for i in range(KEY_COUNT)
    ]


def spread(function, keys):
    counts = [0] * BUCKETS
    values = set()
    for key in keys:
        h = function(key)
        values.add(h)
        counts[h % BUCKETS] += 1
    expected = len(keys) / BUCKETS
    chi2 = sum((count - expected) ** 2 / expected for count in counts)
    return chi2, max(counts), len(keys) - len(values)


def worst_bias(function, keys, rng):
    """Flip one input bit: each output bit should flip half of the time."""
    flips = [0] * 32
    for key in keys:
        changed = bytearray(key)
        changed[rng.below(len(key))] ^= 1 << rng.below(8)
        difference = function(key) ^ function(changed)
        for bit in range(32):
            flips[bit] += (difference >> bit) & 1
    return max(abs(count / len(keys) - 0.5) for count in flips)


def main():
    rng = SplitMix64(2024)
    keys = make_keys(rng)
    print(f"{'hash':12}{'chi2':>10}{'fullest':>9}{'clashes':>9}{'bias':>8}  sample")
    for function in (djb2, fnv1a_64, polynomial, murmur3, crc32):
        chi2, fullest, clashes = spread(function, keys)
        bias = worst_bias(function, keys, rng)
        sample = function(b"hello world")
        print(f"{function.__name__:12}{chi2:10.1f}{fullest:9}{clashes:9}{bias:8.3f}  {sample:08x}")


if __name__ == "__main__":
    main()
