"""The collector's callbacks see no garbage at exit that the program has not made."""

import gc
import os


def report(phase, info, write=os.write):
    if phase == "stop" and info["generation"] == 2:
        write(1, b"%d\n" % info["collected"])


ballast = [bytes(400) for _ in range(80000)]
gc.collect()
gc.callbacks.append(report)
