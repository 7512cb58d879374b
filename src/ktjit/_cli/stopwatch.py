"""`python -I -S stopwatch.py FILE COMMAND ...` writes a command's status, time and peak memory.

Linux counts the memory of a process's parent towards its peak, so the parent must be this small.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
    seconds = time.perf_counter() - start
    with open(sys.argv[1], "w") as file:
        print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss * 1024, file=file)
