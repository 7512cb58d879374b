"""Runs one module of CPython's regression suite into a journal."""

import importlib
import sys
import unittest

from ktjit_journal import Journal
from test import support


class Result(unittest.TestResult):
    def __init__(self, journal):
        super().__init__()
        self.journal = journal
        self.running = None

    def startTest(self, test):
        super().startTest(test)
        # Some tests overwrite their own `id`.
        self.running, self.name, self.outcome, self.detail = test, test.id(), "passed", ""
        self.journal.record(self.name, "started")

    def stopTest(self, test):
        super().stopTest(test)
        self.running = None
        self.journal.record(self.name, self.outcome, self.detail)

    def note(self, test, outcome, detail=""):
        if self.running is None:  # A fixture of a class or a module.
            self.journal.record(test.id(), outcome, detail)
        elif self.outcome != "failed":
            self.outcome, self.detail = outcome, detail

    def addFailure(self, test, err):
        self.note(test, "failed", self._exc_info_to_string(err, test))

    addError = addFailure

    def addSubTest(self, test, subtest, err):
        if err:
            self.addFailure(test, err)

    def addSkip(self, test, reason):
        self.note(test, "skipped", str(reason))

    def addExpectedFailure(self, test, err):
        self.note(test, "failed as expected")


def cases(suite):
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from cases(test)
        else:
            yield test


def main(name):
    journal = Journal()
    support.verbose = 0
    support.use_resources = {}  # No network, no GUI, and nothing that takes minutes or gigabytes.
    try:
        module = importlib.import_module(f"test.{name}")
        suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    except unittest.SkipTest as skip:
        journal.record(f"test.{name}", "skipped", str(skip))
        return
    suite = unittest.TestSuite(test for test in cases(suite) if journal.wants(test.id()))
    suite.run(Result(journal))


if __name__ == "__main__":
    main(sys.argv.pop())
