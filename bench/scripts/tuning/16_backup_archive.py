"""Back up exported records: cut them into chunks, drop duplicates, compress, restore and verify."""

import base64
import bz2
import hashlib
import json
import lzma
import random
import re
import zlib

CHUNK = 32 * 1024
DAYS = 10
EMAIL = re.compile(r"[a-z0-9.]+@[a-z]+\.example")


def make_records(rng, count):
    words = [rng.randbytes(rng.randint(2, 5)).hex() for _ in range(500)]
    notes = [" ".join(rng.choices(words, k=25)) for _ in range(800)]
    return [
        {
            "id": n,
            "email": f"user.{n}@{rng.choice(['mail', 'post', 'inbox'])}.example",
            "note": rng.choice(notes),
            "token": base64.b64encode(rng.randbytes(24)).decode(),
            "visits": n * 7919 % 1000,
        }
        for n in range(count)
    ]


class Archive:
    def __init__(self, password):
        self.key = hashlib.pbkdf2_hmac("sha256", password, b"archive", 200_000)
        self.chunks = {}
        self.snapshots = {}

    def store(self, name, data):
        digests = []
        fresh = 0
        for start in range(0, len(data), CHUNK):
            chunk = data[start : start + CHUNK]
            digest = hashlib.sha256(self.key + chunk).digest()
            if digest not in self.chunks:
                self.chunks[digest] = zlib.compress(chunk, 9)
                fresh += 1
            digests.append(digest)
        self.snapshots[name] = (digests, hashlib.sha512(data).hexdigest())
        return fresh, len(digests)

    def restore(self, name):
        digests, checksum = self.snapshots[name]
        data = b"".join(zlib.decompress(self.chunks[digest]) for digest in digests)
        if hashlib.sha512(data).hexdigest() != checksum:
            raise ValueError(f"{name} is damaged")
        return data


def export(records):
    return json.dumps(records, sort_keys=True).encode()


def check_cold_storage(data):
    for module in (bz2, lzma):
        packed = module.compress(data)
        intact = module.decompress(packed) == data
        print(f"{module.__name__}: smaller {len(packed) < len(data)}, intact {intact}")


def summarize(name, data):
    text = data.decode()
    addresses = EMAIL.findall(text)
    addresses.sort()
    records = json.loads(text)
    print(
        f"{name}: {len(records)} records, last address {addresses[-1]},"
        f" {text.count('@mail.')} at mail, md5 {hashlib.md5(data).hexdigest()[:12]}"
    )


def main():
    rng = random.Random(16)
    everything = make_records(rng, 12_000)
    archive = Archive(b"correct horse")

    for day in range(DAYS):
        records = everything[: 6000 + day * 600]
        records[len(records) * 2 // 3]["note"] = f"edited on day {day}"
        data = export(records)
        fresh, total = archive.store(f"day-{day}", data)
        print(f"day-{day}: {len(data):,} bytes, {fresh} of {total} chunks are new")

    for name in archive.snapshots:
        summarize(name, archive.restore(name))

    print(len(archive.chunks), "chunks are kept")
    check_cold_storage(archive.restore("day-0")[:800_000])
    try:
        first = archive.snapshots["day-0"][0][0]
        archive.chunks[first] = zlib.compress(b"bit rot")
        archive.restore("day-0")
    except ValueError as error:
        print("damage is noticed:", error)


if __name__ == "__main__":
    main()
