"""Audit a fleet's configuration files against their template and write up what drifted."""

import configparser
import copy
import difflib
import io
import ipaddress
import random
import shlex
import statistics
import string
import textwrap
import zlib
from fractions import Fraction
from pathlib import PurePosixPath
from urllib.parse import parse_qs, urlsplit

HOSTS = 3400
NETWORKS = [ipaddress.ip_network(f"10.{n}.0.0/16") for n in range(6)]
TEMPLATE = string.Template("""\
[DEFAULT]
root = /srv/$name

[network]
address = $address
upstream = https://api.example.com:8443/v2/$name?retries=$retries&mode=fast

[service]
command = %(root)s/bin/server --workers $workers --title "shop front" --log '%(root)s/log/a b.log'
memory_share = $share
debug = $debug

[backup]
target = %(root)s/backup/daily.tar.gz
keep_days = $keep
""")
STANDARD = {"retries": 3, "workers": 8, "share": "1/4", "debug": "no", "keep": 30}
DRIFT = {"retries": [1, 10], "workers": [2, 32], "share": ["2/3", "3/8"], "debug": ["yes"]}


def make_fleet(rng):
    for n in range(HOSTS):
        identity = {"name": f"web{n:04}", "address": rng.choice(NETWORKS)[rng.randrange(1, 60000)]}
        settings = copy.deepcopy(STANDARD)
        for key, choices in DRIFT.items():
            if rng.random() < 0.3:
                settings[key] = rng.choice(choices)
        expected = TEMPLATE.substitute(STANDARD, **identity)
        yield identity["name"], expected, TEMPLATE.substitute(settings, **identity)


def inspect_config(text):
    config = configparser.ConfigParser()
    config.read_string(text)
    address = ipaddress.ip_address(config["network"]["address"])
    command = shlex.split(config["service"]["command"])
    upstream = urlsplit(config["network"]["upstream"])
    target = PurePosixPath(config["backup"]["target"])
    facts = {
        "network": next(network for network in NETWORKS if address in network),
        "workers": int(command[command.index("--workers") + 1]),
        "retries": int(parse_qs(upstream.query)["retries"][0]),
        "share": Fraction(config["service"]["memory_share"]),
        "debug": config.getboolean("service", "debug"),
        "backup": target.relative_to("/srv").with_suffix(".zst"),
    }
    config.set("service", "debug", "no")
    fixed = io.StringIO()
    config.write(fixed)
    return facts, fixed.getvalue()


def write_up(name, facts, expected, actual):
    changes = [
        line
        for line in difflib.ndiff(expected.splitlines(), actual.splitlines())
        if line.startswith(("+", "-"))
    ]
    summary = (
        f"Host {name} in {facts['network']} differs from the template in {len(changes) // 2} "
        f"places. It runs {facts['workers']} workers on {facts['share']} of its memory, tries the "
        f"upstream {facts['retries']} times, and should move its backups to {facts['backup']}."
    )
    return textwrap.fill(summary, 60) + "\n" + textwrap.indent("\n".join(changes), "    ")


def main():
    fleet, notes = [], []
    checksum = 0
    for name, expected, actual in make_fleet(random.Random(15)):
        facts, fixed = inspect_config(actual)
        fleet.append(facts)
        checksum = zlib.crc32(fixed.encode(), checksum)
        if actual != expected:
            notes.append(write_up(name, facts, expected, actual))

    print(notes[0])
    print(f"{len(notes)} of {HOSTS} hosts drifted; notes {zlib.crc32(''.join(notes).encode()):08x}")
    print(f"fixed files {checksum:08x}; debug is on for {sum(f['debug'] for f in fleet)}")
    for network in NETWORKS:
        hosts = [facts for facts in fleet if facts["network"] == network]
        workers = [facts["workers"] for facts in hosts]
        print(
            f"{network}: {len(hosts)} hosts, workers {statistics.mean(workers):.2f}"
            f" +- {statistics.stdev(workers):.2f},"
            f" memory {statistics.mean(facts['share'] for facts in hosts)}"
        )


if __name__ == "__main__":
    main()
