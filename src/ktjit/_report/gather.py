"""Build the report from the engine's samples and records."""

import os
import sys
from collections import defaultdict
from typing import Any

import ktjit
from ktjit._report import c_time, reasons, wording
from ktjit._report.model import ACTIVITIES, Function, Line, Reason, Report, Seconds
from ktjit._report.source import Place, Source, Span
from ktjit._tree import Node, describe, namespace

type Samples = dict[tuple[Place | None, Span | None, str], float]
type Discard = tuple[Place, str, str, int, int]

_MOST_FUNCTIONS = 30
# With less than this, shares of the time are mostly chance.
_ENOUGH_SECONDS = 0.05


def _split(samples: Samples) -> Seconds:
    return {
        activity: round(sum(spent for key, spent in samples.items() if key[2] == activity), 3)
        for activity in ACTIVITIES
    }


class Evidence:
    def __init__(
        self, samples: Samples, codes: dict[Place, dict[str, Any]], discards: list[Discard]
    ) -> None:
        self.samples = samples
        self.codes = codes
        self.discards = discards
        self._sources: dict[str, Source] = {}
        self._samples_of: dict[Place | None, Samples] = defaultdict(dict)
        for key, seconds in samples.items():
            self._samples_of[key[0]][key] = seconds

    def source(self, file: str) -> Source:
        return self._sources.setdefault(file, Source(file))

    def seconds_in(self, place: Place) -> float:
        return sum(self._samples_of[place].values())

    def stays_in_c(self, place: Place) -> list[c_time.Stay]:
        source, sites = self.source(place[0]), self.codes[place]["sites"]
        return [
            c_time.Stay(owner, source.file, span[0], seconds)
            for (_, span, activity), seconds in self._samples_of[place].items()
            if span and activity == "c" and (owner := c_time.owner_at(source, span, sites))
        ]

    def function(self, place: Place) -> Function:
        file, name, first = place
        code, samples = self.codes[place], self._samples_of[place]
        found = self._reasons(place)
        by_line: dict[int, float] = defaultdict(float)
        for (_, span, _), seconds in samples.items():
            if span:
                by_line[span[0]] += seconds
        notable = {*by_line, *(reason.line for reason in found if reason.line)}
        notable |= {version["line"] for version in code["versions"]}
        source = self.source(file)
        lines = [
            Line(number, source.lines[number - 1], round(by_line[number], 3))
            for number in source.extent(place, notable)
        ]
        status = self._status(place)
        return Function(name, file, first, status, _split(samples), code["versions"], found, lines)

    def _status(self, place: Place) -> str:
        code = self.codes[place]
        if code["versions"]:
            return "compiled"
        callers = sorted({key[1] for key, other in self.codes.items() if place in other["callees"]})
        if callers:
            return f"compiled as part of {wording.listed(callers)}"
        if code["state"] == "discarded":
            return "was compiled, and has no version now"
        return (
            "interpreted, as it has not run often enough"
            if code["state"] == "cold"
            else "interpreted"
        )

    def _reasons(self, place: Place) -> list[Reason]:
        code, source = self.codes[place], self.source(place[0])
        found = list(reasons.why_interpreted(code, source))
        if (seconds := self.seconds_in(place)) >= _ENOUGH_SECONDS:
            found += c_time.reasons(self.stays_in_c(place), seconds, "its")
        found += [reasons.discarded(*row[1:]) for row in self.discards if row[0] == place]
        found += reasons.from_sites(code["sites"], source)
        # The time of a callee that has no version of its own counts as this function's.
        for callee in sorted(set(code["callees"]) & self.codes.keys()):
            inner = self.codes[callee]
            for reason in reasons.from_sites(inner["sites"], self.source(callee[0])):
                if not inner["versions"]:
                    where = f"in `{callee[1]}` ({wording.location(callee[0], callee[2])})"
                    found.append(Reason(f"{where}, {reason.text}", reason.advice))
        return found


def report(evidence: Evidence, stats: dict[str, Any], elapsed: float, cpu: float) -> Report:
    notable = [
        place
        for place, code in evidence.codes.items()
        if (code["versions"] or evidence.seconds_in(place)) and not _is_ours(place[0])
    ]
    hot = sorted(notable, key=lambda place: (-evidence.seconds_in(place), place))[:_MOST_FUNCTIONS]
    return Report(
        sys.orig_argv,
        os.getpid(),
        sys.version.split()[0],
        round(elapsed, 3),
        round(cpu, 3),
        _split(evidence.samples),
        stats,
        _overall_reasons(evidence, hot, stats, elapsed, cpu),
        [evidence.function(place) for place in hot],
        _tree([evidence.source(file) for file, _, _ in hot]),
    )


def _is_ours(file: str) -> bool:
    return file.startswith(os.path.dirname(ktjit.__file__) + os.sep)


def _overall_reasons(
    evidence: Evidence, hot: list[Place], stats: dict[str, Any], elapsed: float, cpu: float
) -> list[Reason]:
    found = []
    sampled = sum(evidence.samples.values())
    if not ktjit.is_enabled():
        found.append(Reason("ktjit was off when the program ended", "Look for `ktjit.disable()`."))
    tools = [tool for number in range(5) if (tool := sys.monitoring.get_tool(number))]
    if tools or sys.gettrace() or sys.getprofile():
        watcher = wording.listed(tools) or "a debugger, profiler or coverage tool"
        advice = "Watched code runs interpreted. Run without that tool."
        found.append(Reason(f"{watcher} was watching the program", advice))
    if elapsed > 2 * cpu + _ENOUGH_SECONDS:
        text = f"most of the time went on waiting ({wording.share(elapsed - cpu, elapsed)})"
        advice = "ktjit cannot shorten waits for input, output, children or a busy processor."
        found.append(Reason(text, advice))
    if cpu > 1.25 * sampled + _ENOUGH_SECONDS:
        text = f"{wording.share(cpu - sampled, cpu)} of the CPU time was not sampled"
        found.append(Reason(text, "It was in threads that end at once, or run little Python code."))
    if sampled < _ENOUGH_SECONDS:
        found.append(Reason("the program computed too briefly to say where its time goes"))
    else:
        stays = [stay for place in hot for stay in evidence.stays_in_c(place)]
        found += c_time.overall(stays, _split(evidence.samples)["c"], sampled)
    if not stats["compiled"] and not found:
        advice = "ktjit compiles a function or a loop after a few hundred calls or turns."
        found.append(Reason("no code ran often enough to be compiled", advice))
    changes: dict[tuple[str, str, int], int] = defaultdict(int)
    for place, label, file, line, versions in evidence.discards:
        if place in hot:
            changes[label, file, line] += versions
    worst = sorted(changes, key=lambda change: -changes[change])[:5]
    return found + [reasons.discarded(*change, changes[change]) for change in worst]


def _tree(sources: list[Source]) -> list[Node]:
    from ktjit._engine import edges

    roots: list[object] = [source.module for source in sources if source.module]
    # Code that only uses instances reaches their classes through no edge of the module.
    roots += [
        value
        for module in dict.fromkeys(roots)
        for value in list(namespace(module).values())
        if issubclass(type(value), type)
    ]
    seen: set[int] = set()
    nodes = [describe(root, edges, seen) for root in roots if id(root) not in seen]
    return [node for node in nodes if any(edge.dependents for edge in node.edges)]
