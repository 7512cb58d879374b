"""Compute long expansions of a few constants and test how random their digits look."""

import bz2
import decimal
import hashlib
import lzma
import math
import re
import zlib
from collections import Counter
from decimal import Decimal

DIGITS = 100000
PATTERNS = {
    "runs of five": re.compile(r"(\d)\1{4}"),
    "palindromes": re.compile(r"(\d)(\d)(\d)\d\3\2\1"),
    "dates": re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d)"),
}


def root(n):
    """Take a square root by Newton's method on its reciprocal, doubling the precision."""
    target = decimal.getcontext().prec
    guess = Decimal(1 / math.sqrt(n))
    precision = 14
    with decimal.localcontext() as context:
        while precision < target:
            precision = min(2 * precision - 2, target)
            context.prec = precision + 5
            guess += guess * (1 - n * guess * guess) / 2
    return n * guess


def chudnovsky(first, last):
    if last - first == 1:
        p = Decimal(-(6 * first - 5) * (2 * first - 1) * (6 * first - 1))
        return p, Decimal(10939058860032000 * first**3), p * (545140134 * first + 13591409)
    middle = (first + last) // 2
    p1, q1, r1 = chudnovsky(first, middle)
    p2, q2, r2 = chudnovsky(middle, last)
    return p1 * p2, q1 * q2, q2 * r1 + p1 * r2


def pi():
    _, q, r = chudnovsky(1, DIGITS // 14 + 2)
    return 426880 * root(10005) * q / (13591409 * q + r)


def golden_ratio():
    return (1 + root(5)) / 2


def root_two():
    return root(2)


def expansion(constant):
    with decimal.localcontext(prec=DIGITS + 20, Emax=decimal.MAX_EMAX):
        return str(constant()).partition(".")[2][:DIGITS]


def chi_squared(digits):
    expected = len(digits) / 10
    return sum((count - expected) ** 2 / expected for count in Counter(digits).values())


def bits_per_digit(digits):
    data = digits.encode()
    sizes = {
        "zlib": len(zlib.compress(data, 9)),
        "bz2": len(bz2.compress(data)),
        "lzma": len(lzma.compress(data)),
    }
    return {name: 8 * size / len(data) for name, size in sizes.items()}


def first_prime(digits, length):
    """Find where the first probable prime of this length starts."""
    small = math.prod(range(3, 200, 2)) * 2
    for start in range(len(digits) - length):
        n = int(digits[start : start + length])
        if digits[start] != "0" and math.gcd(n, small) == 1 and pow(2, n - 1, n) == 1:
            return start
    return None


def latest_arrival(digits, length):
    """Find the string of this length that takes longest to turn up."""
    candidates = [str(n).zfill(length) for n in range(10**length)]
    return max(candidates, key=digits.find)


def main():
    for constant in (pi, golden_ratio, root_two):
        digits = expansion(constant)
        digest = hashlib.sha256(digits.encode()).hexdigest()
        print(f"{constant.__name__}: .{digits[:12]}...{digits[-6:]} sha256 {digest[:12]}")
        found = ", ".join(f"{len(rx.findall(digits))} {name}" for name, rx in PATTERNS.items())
        print(f"  chi-squared {chi_squared(digits):.2f}; {found}")
        print(
            f"  packs to {min(bits_per_digit(digits).values()):.1f} bits a digit; "
            f"250-digit prime at {first_prime(digits, 250)}; "
            f"{latest_arrival(digits, 4)} comes last"
        )


if __name__ == "__main__":
    main()
