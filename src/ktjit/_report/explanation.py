"""`ktjit.explain`: the report's entry for one function, at any time."""

import inspect
import subprocess
import tempfile
from dataclasses import dataclass
from types import CodeType
from typing import Any

import ktjit
from ktjit._report import page, text
from ktjit._report.gather import Evidence
from ktjit._report.model import ACTIVITIES, Function, Reason


@dataclass(frozen=True, repr=False)
class Explanation(Function):
    """Prints as text, and shows as HTML in a notebook."""

    def __repr__(self) -> str:
        return text.explanation(self)

    def _repr_html_(self) -> str:
        return page.explanation(self)


def explain(function: Any, *, ir: bool, asm: bool) -> Explanation:
    # Whoever asks about a decorated function means the one that they wrote.
    code = ktjit._code_of(inspect.unwrap(function))
    if not ktjit.is_enabled():
        return _while_off(code)
    from ktjit import _engine

    own = _engine.code(code)
    assert own is not None
    listings = _engine.listings(code) if ir or asm else None
    for version, listing in zip(own["versions"], listings or [], strict=False):
        if ir:
            version["ir"] = listing["ir"] or "It would no longer be compiled in this way."
        if asm:
            version["asm"] = disassemble(listing["bytes"], listing["address"])
    samples, _ = _engine.read_timesheet() or ({}, {})
    codes = {one["place"]: one for one in [*(_engine.neighbours(code) or []), own]}
    return Explanation(**vars(Evidence(samples, codes, _engine.discards()).function(own["place"])))


def _while_off(code: CodeType) -> Explanation:
    advice = "`KTJIT=0` and `ktjit.disable()` turn it off, and `ktjit doctor` finds other causes."
    place = code.co_qualname, code.co_filename, code.co_firstlineno
    seconds = dict.fromkeys(ACTIVITIES, 0.0)
    return Explanation(*place, "interpreted", seconds, [], [Reason("ktjit is off", advice)], [])


def disassemble(code: bytes, address: int) -> str:
    with tempfile.NamedTemporaryFile(prefix="ktjit-") as file:
        file.write(code)
        file.flush()
        options = "-D -b binary -m i386:x86-64 -M intel --no-show-raw-insn"
        command = ["objdump", *options.split(), f"--adjust-vma={address:#x}", file.name]
        listing = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return inspect.cleandoc(listing.partition("<.data>:")[2])
