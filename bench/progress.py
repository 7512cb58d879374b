"""Says on a terminal what is running. In a log, the growing table is the progress."""

import shutil
import sys


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._started = 0
        self._row = ""
        self._live = sys.stderr.isatty()

    def start(self, row: str) -> None:
        self._started += 1
        self._row = f"[{self._started}/{self._total}] {row}"
        self._rewrite(self._row)

    def show(self, activity: str) -> None:
        self._rewrite(f"{self._row}: {activity}")

    def clear(self) -> None:
        self._rewrite("")

    def _rewrite(self, line: str) -> None:
        if self._live:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{line[:width]}", end="", file=sys.stderr, flush=True)
