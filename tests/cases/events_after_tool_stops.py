"""A tool that has turned its events off hears nothing from a function that leaves compiled code."""

import sys

monitoring, events = sys.monitoring, sys.monitoring.events
heard = []


def double(x):
    y = x + x
    return y


def steps(x):
    while True:
        y = x + x
        x = yield y


def listen_briefly(stepper):
    monitoring.set_events(3, events.LINE | events.PY_RETURN | events.PY_YIELD)
    double(1), stepper.send(1)
    monitoring.set_events(3, 0)
    heard.append("off")


def total(values, stepper):
    return [(double(value), stepper.send(value)) for value in values][-1]


monitoring.use_tool_id(3, "test")
for event in events.LINE, events.PY_RETURN, events.PY_YIELD:
    monitoring.register_callback(3, event, lambda code, *_: heard.append(code.co_name))
stepper = steps(1)
next(stepper)
for _ in range(3000):
    total([1, 2, 3], stepper)
listen_briefly(stepper)
print(total([1, 2, "a"], stepper), heard[heard.index("off") :])
