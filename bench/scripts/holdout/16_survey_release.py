"""Prepare survey answers for release: redact them, hash the panel ids and pack the result."""

import base64
import bz2
import hashlib
import json
import lzma
import random
import re
import unicodedata
import zlib
from collections import Counter

PANELS = 21
WORDS_PER_PANEL = 30000
VOCABULARY = """
the bus is late early clean crowded driver fare stop shelter rain timetable evening weekend
route change never often always café naïve school market station helpful cold and but very
"""
PATTERNS = {
    "mail": re.compile(r"\b[a-z0-9]+@[a-z]+\.example\b"),
    "pass": re.compile(r"\b[A-Z]{2}-\d{6}\b"),
    "date": re.compile(r"\b\d{1,2}/\d{1,2}/\d{4}\b"),
}
COMPLAINT = re.compile(r"\b(?:never|often|always|very) (?:late|crowded|cold)\b")
PACKERS = {
    "zlib": (lambda data: zlib.compress(data, 9), zlib.decompress),
    "bz2": (bz2.compress, bz2.decompress),
    "lzma": (lambda data: lzma.compress(data, preset=1), lzma.decompress),
}


def make_answers(rng):
    private = [
        f"rider{rng.randrange(1000)}@post.example",
        f"TR-{rng.randrange(10**6):06d}",
        f"{rng.randint(1, 28)}/{rng.randint(1, 12)}/2021",
    ]
    words = VOCABULARY.split() * 3 + private + ["\n"] * 6
    return " ".join(rng.choices(words, k=WORDS_PER_PANEL))


def to_ascii(text):
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def redact(text, tally):
    for label, pattern in PATTERNS.items():
        text, hits = pattern.subn(f"[{label}]", text)
        tally[label] += hits
    return text


def pseudonym(panel):
    digest = hashlib.pbkdf2_hmac("sha256", f"panel {panel}".encode(), b"spring survey", 20000)
    return base64.b32encode(digest[:5]).decode()


def prepare(panel, text, tally):
    text = redact(to_ascii(text), tally)
    answers = sorted(set(map(str.strip, text.splitlines())))
    return {
        "panel": pseudonym(panel),
        "answers": answers,
        "words": dict(Counter(text.split())),
        "complaints": dict(Counter(COMPLAINT.findall(text))),
    }


def round_trips(payload):
    """Return the names of the formats that give the payload back smaller and unchanged."""
    good = []
    for name, (pack, unpack) in PACKERS.items():
        packed = pack(payload)
        if len(packed) < len(payload) and unpack(packed) == payload:
            good.append(name)
    return good


def main():
    rng = random.Random(2021)
    redactions, complaints, formats = Counter(), Counter(), Counter()
    manifest = hashlib.sha3_256()
    answers = []
    for panel in range(PANELS):
        release = prepare(panel, make_answers(rng), redactions)
        payload = json.dumps(release, sort_keys=True).encode()
        if json.loads(payload) != release:
            raise ValueError(f"panel {panel} does not survive JSON")
        formats.update(round_trips(payload))
        manifest.update(payload)
        complaints.update(release["complaints"])
        answers += release["answers"]
    answers.sort(key=len)
    print(f"{len(answers)} answers, median length {len(answers[len(answers) // 2])}")
    print("redacted:", dict(redactions))
    print("complaints:", complaints.most_common(2))
    print("formats:", dict(formats))
    print("manifest:", manifest.hexdigest()[:16])


if __name__ == "__main__":
    main()
