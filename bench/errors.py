"""The two ways in which a run goes wrong."""

import signal


class SetupError(Exception):
    """Nothing can be measured. The message says what to do about it."""


class RunError(Exception):
    """One engine failed on one row. The other engines and rows go on."""


def describe_exit(status: int, stderr: str) -> str:
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return ": ".join([str(how), *stderr.strip().splitlines()[-1:]])
