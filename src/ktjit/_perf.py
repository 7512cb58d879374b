"""Give each forked child a perf map of its own. CPython would go on writing to the parent's."""

import os

from ktjit import _engine


def follow_forks() -> None:
    owner = os.getpid()

    def inherit() -> None:
        nonlocal owner
        _engine.inherit_perf_map(b"/tmp/perf-%d.map" % owner)
        owner = os.getpid()

    os.register_at_fork(after_in_child=inherit)
