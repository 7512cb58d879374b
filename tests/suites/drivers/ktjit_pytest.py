"""A pytest plugin that writes a journal."""

import os

import pytest
from ktjit_journal import Journal


class Recorder:
    def __init__(self):
        self.journal = Journal()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if self.journal.wants(item.nodeid)]

    def pytest_collectreport(self, report):
        if not report.passed:
            self.journal.record(report.nodeid, report.outcome, report.longreprtext)

    def pytest_runtest_logstart(self, nodeid):
        self.outcome, self.detail = "passed", ""
        self.journal.record(nodeid, "started")

    def pytest_runtest_logreport(self, report):
        if not report.passed and self.outcome != "failed":
            self.outcome, self.detail = report.outcome, report.longreprtext

    def pytest_runtest_logfinish(self, nodeid):
        self.journal.record(nodeid, self.outcome, self.detail)


def pytest_configure(config):
    if "SUITE_JOURNAL" in os.environ:
        config.pluginmanager.register(Recorder())
