"""The collector's callbacks see no garbage at exit that the program has not made."""

import gc
import os


def report(phase, info, write=os.write):
    if phase == "stop" and info["generation"] == 2:
        write(1, b"%d\n" % info["collected"])


gc.collect()
gc.callbacks.append(report)
