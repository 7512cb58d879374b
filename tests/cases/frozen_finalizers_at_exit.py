"""Frozen objects die in their usual order with the heap that owns them."""

import functools
import gc
import os
import random
import sys
import types


class Speaker:
    def __del__(self):
        self.say()


gc.set_threshold(10**9)
speakers = [Speaker() for _ in range(12)]
for number, speaker in enumerate(speakers):
    speaker.say = functools.partial(os.write, 1, b"%d " % number)
del speaker
gc.freeze()

owner = sys.modules["owner"] = types.ModuleType("owner")
exec("def keeps_the_globals(): pass", vars(owner))
scattered = [[] for _ in range(50000)]
random.Random(1).shuffle(scattered)
scattered.clear()
owner.cycles = []
while speakers:
    cycle = [speakers.pop(), [[] for _ in range(500)]]
    cycle.append(cycle)
    owner.cycles.append(cycle)
del cycle, owner
