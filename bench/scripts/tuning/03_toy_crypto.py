"""Homework: random number generators, a block cipher and a key exchange, all from scratch."""

M32 = 2**32 - 1
M64 = 2**64 - 1


def xorshift64star(state):
    while True:
        state ^= state >> 12
        state ^= (state << 25) & M64
        state ^= state >> 27
        yield (state * 2685821657736338717 & M64) >> 32


def pcg32(state, increment=1442695040888963407):
    while True:
        old = state
        state = (old * 6364136223846793005 + increment) % 2**64
        bits = (((old >> 18) ^ old) >> 27) & M32
        turn = old >> 59
        yield (bits >> turn | bits << (-turn & 31)) & M32


def lehmer(state):
    while True:
        state = state * 48271 % 2147483647
        yield state * 2


def examine(generator, samples):
    ones = rises = previous = 0
    dice = [0] * 6
    for _ in range(samples):
        value = next(generator)
        ones += value.bit_count()
        rises += value > previous
        dice[value * 6 >> 32] += 1
        previous = value
    return f"ones {ones / samples:.3f}  rises {rises / samples:.4f}  dice {dice}"


def xtea_encrypt(left, right, key):
    total = 0
    for _ in range(32):
        left = (left + ((((right << 4) ^ (right >> 5)) + right) ^ (total + key[total & 3]))) & M32
        total = (total + 0x9E3779B9) & M32
        mixed = ((left << 4) ^ (left >> 5)) + left
        right = (right + (mixed ^ (total + key[total >> 11 & 3]))) & M32
    return left, right


def counter_mode(message, key, nonce):
    result = bytearray()
    for offset in range(0, len(message), 8):
        high, low = xtea_encrypt(nonce, offset // 8, key)
        pad = (high << 32 | low).to_bytes(8, "big")
        result.extend(m ^ p for m, p in zip(message[offset : offset + 8], pad, strict=False))
    return bytes(result)


def adler32(message):
    a, b = 1, 0
    for byte in message:
        a = (a + byte) % 65521
        b = (b + a) % 65521
    return b << 16 | a


def power_mod(base, exponent, modulus):
    result = 1
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base = base * base % modulus
        exponent >>= 1
    return result


def is_prime(n):
    """Miller-Rabin, for odd n of up to 64 bits."""
    odd, twos = n - 1, 0
    while odd % 2 == 0:
        odd //= 2
        twos += 1
    for witness in (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37):
        x = power_mod(witness, odd, n)
        if x in (1, n - 1):
            continue
        for _ in range(twos - 1):
            x = x * x % n
            if x == n - 1:
                break
        else:
            return False
    return True


def safe_prime(source):
    while True:
        half = (next(source) << 28 ^ next(source)) | 1 << 59 | 1
        if is_prime(half) and is_prime(2 * half + 1):
            return 2 * half + 1


if __name__ == "__main__":
    for make in (xorshift64star, pcg32, lehmer):
        print(f"{make.__name__:15}", examine(make(20240229), 520_000))

    source = pcg32(99)
    key = []
    for _ in range(4):
        prime = safe_prime(source)
        alice, bob = next(source), next(source)
        shared = power_mod(power_mod(4, alice, prime), bob, prime)
        assert shared == power_mod(power_mod(4, bob, prime), alice, prime)
        print(f"prime {prime}, shared secret {shared:016x}")
        key.append(shared & M32)

    letter = b"Meet me at the library at noon, and bring the notes. " * 3700
    secret = counter_mode(letter, key, nonce=7)
    print(f"{secret[:12].hex()}... checksum {adler32(secret):08x}")
    print("decrypts:", counter_mode(secret, key, nonce=7) == letter)
