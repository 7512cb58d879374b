"""Fetches CPython's `test` package, which most builds leave out, from Debian's packages.

apt runs on a source list and an index of its own, so it needs no root and changes no system state.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from .execution import SetupError, set_up

SUITES = ("stable", "testing", "unstable")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PYTHON = f"python3.{sys.version_info.minor}"


def fetch_test_package(destination: Path) -> None:
    """Create `destination`, holding the `test` package that is closest to this interpreter's."""
    if not shutil.which("apt-get"):
        raise SetupError("fetching CPython's regression suite needs Debian's apt-get")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as name:
        scratch = Path(name)
        options = _private_index(scratch)
        version = _closest_version(options)
        # The second holds `test.support`.
        packages = [f"lib{PYTHON}-{part}={version}" for part in ("testsuite", "stdlib")]
        set_up(["apt-get", *options, "download", *packages], cwd=scratch)
        for archive in scratch.glob("*.deb"):
            set_up(["dpkg-deb", "--extract", archive, scratch / "root"])
        (scratch / "ready").mkdir()
        (scratch / "root/usr/lib" / PYTHON / "test").rename(scratch / "ready/test")
        (scratch / "ready/VERSION").write_text(version + "\n")
        (scratch / "ready").rename(destination)


def _mirror() -> str:
    targets = ["apt-get", "indextargets", "--format", "$(REPO_URI)"]
    uris = set_up([*targets, "Label: Debian"]).split()
    # Labels are known only after an `apt-get update`.
    uris += [u for u in set_up([*targets, "--no-release-info"]).split() if u.endswith("/debian/")]
    if not uris:
        raise SetupError("apt's sources name no Debian mirror")
    return uris[0]


def _private_index(folder: Path) -> list[str]:
    """Download the package lists into `folder`, and return the options that make apt use them."""
    mirror = _mirror()
    sources = [f"deb [signed-by={KEYRING}] {mirror} {suite} main\n" for suite in SUITES]
    (folder / "sources.list").write_text("".join(sources))
    for name in "lists/partial", "cache", "empty":
        (folder / name).mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": folder / "sources.list",
        "Dir::Etc::SourceParts": folder / "empty",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder / "cache",
        "Acquire::Languages": "none",
    }
    # The system's update hooks clean and refresh the system's caches.
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")
    (folder / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    options = [f"--option={name}={value}" for name, value in settings.items()]
    options.append(f"--config-file={folder / 'apt.conf'}")
    set_up(["apt-get", *options, "update"])
    return options


def _closest_version(options: list[str]) -> str:
    table = set_up(["apt-cache", *options, "madison", f"lib{PYTHON}-testsuite"])
    versions = re.findall(r"\| +(3\.\d+\.(\d+)\S*) \|", table)
    if not versions:
        raise SetupError(f"Debian has no lib{PYTHON}-testsuite")
    return min(versions, key=lambda found: abs(int(found[1]) - sys.version_info.micro))[0]
