"""Writes down each test case as it starts and ends, so that a crash loses nothing.

This folder goes on the path of the suites' processes, where `tests` names someone else's package.
"""

import faulthandler
import json
import os
import signal
import zlib


class Journal:
    def __init__(self):
        # Taken out of the environment, because some suites run their own test runner as a child.
        path = os.environ.pop("SUITE_JOURNAL")
        self.every = int(os.environ.pop("SUITE_EVERY"))
        with open(path, encoding="utf-8") as earlier:
            self.done = {json.loads(line)["case"] for line in earlier}
        self.file = os.open(path, os.O_WRONLY | os.O_APPEND)
        self.pid = os.getpid()
        # Tests patch these.
        self.write, self.getpid, self.dumps = os.write, os.getpid, json.JSONEncoder().encode
        self.stats = dict
        if os.environ["KTJIT"] != "0":
            import ktjit

            self.stats = ktjit.stats
        stderr = os.dup(2)
        faulthandler.enable(stderr)
        faulthandler.register(signal.SIGRTMAX, stderr, chain=True)

    def wants(self, case):
        """After a crash the run goes on with the cases that have not started yet."""
        sampled = zlib.crc32(case.encode(errors="replace")) % self.every == 0
        return sampled and case not in self.done

    def record(self, case, outcome, detail=""):
        if self.getpid() == self.pid:
            entry = {"case": case, "outcome": outcome, "detail": detail[-2000:], "pid": self.pid}
            entry["compiled"] = self.stats().get("compiled", 0)
            self.write(self.file, (self.dumps(entry) + "\n").encode())
