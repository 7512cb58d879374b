"""Read the settings from the environment, and warn of those that mean nothing."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODES = {
    **dict.fromkeys(("", "1", "y", "yes", "on", "true"), "on"),
    **dict.fromkeys(("0", "n", "no", "off", "false"), "off"),
    "eager": "eager",
}
VARIABLES = ("KTJIT", "KTJIT_EXCLUDE", "KTJIT_REPORT", "KTJIT_PERF", "KTJIT_DEBUG")
# `ktjit bisect` sets the first, and the build reads the others.
INTERNAL_VARIABLES = ("KTJIT_TRAIL", "KTJIT_BUILD_DIR", "KTJIT_HOOK")
FLAGS = ("verify", "dump", "log", "spill", "withdraw")
PASSES = ("inlining", "peeling", "reuse", "streams", "avx512", "bounds", "dead-code", "conditions")


def warn(message: str) -> None:
    if sys.stderr is not None:
        sys.stderr.write(f"ktjit: {message}\n")


def is_command_line() -> bool:
    """Return whether this process is `ktjit` or `python -m ktjit`. It is right during `site`."""
    started_as = sys.orig_argv[-len(sys.argv) :][:1]
    return any(word == "-mktjit" or os.path.basename(word) == "ktjit" for word in started_as)


def check_names() -> None:
    for name in os.environ:
        if name[:5].upper() == "KTJIT" and name not in VARIABLES + INTERNAL_VARIABLES:
            warn(f"{name!r} is not a setting; the settings are {', '.join(VARIABLES)}")


def mode() -> str:
    """Return "on", "off" or "eager", for a process that has imported ktjit."""
    text = os.environ.get("KTJIT", "").strip()
    if text.lower() not in MODES:
        warn(f"KTJIT={text!r} is none of 1, 0 and eager; ktjit stays off")
    return MODES.get(text.lower(), "off")


def is_set(variable: str) -> bool:
    text = os.environ.get(variable, "").strip()
    meaning = MODES.get(text.lower()) if text else "off"
    if meaning not in ("on", "off"):
        warn(f"{variable}={text!r} is neither 1 nor 0; it stays off")
    return meaning == "on"


def items(variable: str) -> list[str]:
    return os.environ.get(variable, "").replace(",", " ").split()


def excluded() -> list[str]:
    """Return shell patterns for "module:qualified.name"."""
    patterns = []
    for item in items("KTJIT_EXCLUDE"):
        # A name covers what is defined within it: a package's modules, a class's methods.
        patterns += [item, f"{item}.*"] if ":" in item else [f"{item}:*", f"{item}.*:*"]
    return patterns


def trail() -> bytes:
    return os.environb.get(b"KTJIT_TRAIL", b"")


def report() -> str | None:
    """Return the absolute path that KTJIT_REPORT names, or "-", or None."""
    text = os.environ.get("KTJIT_REPORT", "").strip()
    if text == "-":
        return text
    if not text or MODES.get(text.lower()) == "off":
        return None
    if text.lower() in MODES:
        problem = "names no file; give one such as report.html, or - for stderr"
    elif not os.path.isdir(os.path.dirname(os.path.expanduser(text)) or "."):
        problem = "is in a folder that does not exist"
    elif os.path.isdir(path := os.path.abspath(os.path.expanduser(text))):
        problem = "is a folder; give a file such as report.html"
    else:
        return path
    warn(f"KTJIT_REPORT={text!r} {problem}")
    return None


def switches() -> "dict[str, Any]":
    found: dict[str, Any] = {"without": [], "perf": is_set("KTJIT_PERF")}
    for item in items("KTJIT_DEBUG"):
        name, _, value = item.lower().partition("=")
        number = int(value) if value.isascii() and value.isdigit() and len(value) < 10 else None
        if name in FLAGS and not value:
            found[name] = True
        elif name == "without" and value in PASSES:
            found["without"].append(value)
        elif name == "limit" and number is not None:
            found["limit"] = number
        elif name in ("exits", "invalidate") and number is not None:
            found |= {name: True, "seed": number}
        else:
            warn(f"KTJIT_DEBUG has no switch {item!r}")
    return found
