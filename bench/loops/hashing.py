"""Three well-known 64-bit hashes."""

MASK = 0xFFFFFFFFFFFFFFFF


def fnv1a(data):
    h = 0xCBF29CE484222325
    for byte in data:
        h = ((h ^ byte) * 0x100000001B3) & MASK
    return h


def splitmix64(seed, count):
    """The exclusive or of the generator's first outputs."""
    checksum = 0
    for _ in range(count):
        seed = (seed + 0x9E3779B97F4A7C15) & MASK
        z = seed
        z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & MASK
        z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & MASK
        checksum ^= z ^ (z >> 31)
    return checksum


def rotate_left(x, bits):
    return ((x << bits) | (x >> (64 - bits))) & MASK


def murmur(words, seed):
    """One lane of MurmurHash3's 128-bit form, with its final mix."""
    h = seed
    for k in words:
        k = (k * 0x87C37B91114253D5) & MASK
        k = (rotate_left(k, 31) * 0x4CF5AD432745937F) & MASK
        h = (rotate_left(h ^ k, 27) * 5 + 0x52DCE729) & MASK
    h ^= len(words) * 8
    h = ((h ^ (h >> 33)) * 0xFF51AFD7ED558CCD) & MASK
    h = ((h ^ (h >> 33)) * 0xC4CEB9FE1A85EC53) & MASK
    return h ^ (h >> 33)
