"""The knowledge tree folds what is assigned once, and a change discards exactly its dependents."""

import builtins
import gc
import threading
import types
import weakref

from test_harness import HOT, checked, define, entries, equal, ktjit, never, outcome, warm

SOURCE = """
import math
LIMIT = 10
class Base:
    size = 1
    def method(self): return 2
class Shape(Base): pass
shape = Shape()
def helper(x=3): return x

def reads_global(): return LIMIT
def reads_builtin(): return abs(-4)
def reads_module(): return math.pi
def reads_class(): return Shape.size
def calls_method(): return shape.method()
def calls_helper(): return helper()
"""
READERS = {
    "reads_global": 10,
    "reads_builtin": 4,
    "reads_module": 3.141592653589793,
    "reads_class": 1,
    "calls_method": 2,
    "calls_helper": 3,
}


def load(source=SOURCE):
    module = types.ModuleType("sample")
    exec(source, vars(module))
    return module


def edge(obj, label):
    (found,) = [edge for edge in ktjit.tree(obj).edges if edge.label == label]
    return found


@checked(
    rows={
        "reads_global": "sample.LIMIT",
        "reads_builtin": "builtins.abs",
        "reads_module": "math.pi",
        "reads_class": "Base.size",
        "calls_method": "Base.method",
        "calls_helper": "helper.__defaults__",
    }
)
def test_a_name_is_folded(reader, label):
    module = load()
    (version,) = ktjit.versions(warm(getattr(module, reader)))
    assert label in version["assumptions"], version
    assert not version["escapes"]


# Each change, and what the readers that depend on it give afterwards.
CHANGES = {
    "LIMIT = 11": {"reads_global": 11},
    "globals().update(LIMIT=11)": {"reads_global": 11},
    "del LIMIT; __builtins__['LIMIT'] = 12": {"reads_global": 12},
    "abs = str": {"reads_builtin": "-4"},
    "math.pi = 3": {"reads_module": 3},
    "Base.size = 5": {"reads_class": 5},
    "Shape.size = 5": {"reads_class": 5},
    "Shape.method = lambda self: 6": {"calls_method": 6},
    "Base.method.__code__ = (lambda self: 6).__code__": {"calls_method": 6},
    "helper = int": {"calls_helper": 0},
    "helper.__defaults__ = (7,)": {"calls_helper": 7},
    "class Shape: size = 8": {"reads_class": 8},
    "unrelated = math.unrelated = Base.unrelated = helper.unrelated = 1": {},
    "globals().update({f'name{i}': i for i in range(1000)})": {},
}


@checked(rows=CHANGES)
def test_a_change_discards_exactly_its_dependents(change, changed):
    module = load()
    readers = {name: warm(getattr(module, name)) for name in READERS}
    exec(change, vars(module))
    equal({name for name, reader in readers.items() if not entries(reader)}, set(changed))
    for name, value in (READERS | changed).items():
        equal(outcome(readers[name]), repr(value))
        equal(outcome(warm(readers[name])), repr(value))


def directly(change):
    change()


def from_finalizer(change):
    type("Finalized", (), {"__del__": lambda self: change()})()


def from_weak_reference(change):
    return weakref.ref(set(), lambda _: change())


def from_thread(change):
    thread = threading.Thread(target=change)
    thread.start()
    thread.join()


@checked(rows={f.__name__: f for f in (directly, from_finalizer, from_weak_reference, from_thread)})
def test_a_change_reaches_running_frames(_, deliver):
    module = load(f"""
STEP = 1
def inner(i, act):
    before = STEP
    if i % 100 == 99: act(i)
    return before + STEP
def outer(act):
    total = 0
    for i in range({4 * HOT}):
        total += inner(i, act) + STEP
    return total
""")

    @never
    def act(i):
        if i == 3 * HOT - 1:
            assert edge(module, "sample.STEP").dependents and entries(module.outer)
            deliver(lambda: setattr(module, "STEP", 2))

    equal(module.outer(act), 3 * 3 * HOT + 2 + 6 * HOT)


@checked
def test_a_release_in_compiled_code_changes_a_name():
    module = load("""
STEP = 1
class Last:
    def __del__(self):
        global STEP
        STEP = 2
def drain(items):
    total = 0
    while items:
        items.pop()
        total += STEP
    return total
""")
    warm(module.drain, [[], []])
    equal(module.drain([[], module.Last()] + [[] for _ in range(HOT)]), HOT + 4)


@checked
def test_another_thread_ends_a_loop_that_calls_nothing():
    module = load("RUNNING = True\ndef spin():\n    while RUNNING: pass")
    thread = threading.Thread(target=module.spin)
    thread.start()
    while not entries(module.spin):
        thread.join(0.001)
    module.RUNNING = False
    thread.join()


@checked
def test_an_edge_goes_from_unknown_to_assigned_once_to_diverges():
    module = load()
    reader = warm(module.reads_builtin)
    equal(edge(module, "sample.abs").state, "unknown")
    equal(edge(module, "sample.abs").dependents, ("reads_builtin",))
    module.abs = str
    equal(edge(module, "sample.abs").state, "assigned once")
    equal(edge(module, "sample.abs").target, "class str")
    # A test's patch or a notebook's cell does not condemn a function's name.
    module.abs = float
    equal(edge(module, "sample.abs").state, "assigned once")
    for module.abs in [str, float] * 10:
        pass
    equal(edge(module, "sample.abs").state, "diverges")
    equal(edge(builtins, "builtins.abs").state, "assigned once")
    equal(outcome(warm(reader)), "-4.0")


@checked
def test_a_counter_invalidates_once():
    module = load()
    reader = warm(module.reads_global)
    module.LIMIT = 0
    warm(reader)
    for module.LIMIT in range(100):
        equal(entries(reader), ["call"])
        equal(outcome(reader), repr(module.LIMIT))
    # The slot that it reads moves with the dict, and goes with the name.
    vars(module).update({f"name{i}": i for i in range(1000)}, LIMIT=-1)
    equal(outcome(warm(reader)), "-1")
    del module.LIMIT
    assert outcome(reader).startswith("NameError")


@checked
def test_the_tree_is_shown_as_text():
    module = load()
    warm(module.reads_global), warm(module.calls_method), warm(module.calls_helper)
    for obj, *lines in [
        (module, "module sample", "  sample.LIMIT: assigned once -> constant 10"),
        (module.Base, "class Base", "  Base.method: assigned once -> function Base.method"),
        (module.shape, "instance of Shape", "  Shape.method: unknown"),
        (module.helper, "function helper", "    needed by calls_helper"),
        (5, "constant 5"),
    ]:
        shown = repr(ktjit.tree(obj)).splitlines()
        assert shown[0] == lines[0] and lines[-1] in shown, shown


@checked
def test_the_tree_keeps_nothing_alive():
    module = load()
    for name in READERS:
        warm(getattr(module, name))
    user = warm(define("a.method()", {}), module.shape)
    objects = module, module.Shape, module.shape, module.helper, module.helper.__code__
    references = [weakref.ref(obj) for obj in objects]
    del module, objects
    gc.collect()
    equal([reference() for reference in references], [None] * 5)
    equal(entries(user), [])
