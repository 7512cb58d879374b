"""A process's resident memory, in bytes."""


def _status(process: int | str, field: str) -> int:
    with open(f"/proc/{process}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(field))


def resident(pid: int) -> int:
    return _status(pid, "VmRSS:")


def own_peak() -> int:
    """Unlike `ru_maxrss`, this does not start from the size of the parent."""
    return _status("self", "VmHWM:")
