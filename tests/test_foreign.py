"""Calls through ctypes, and its arrays, pointers and structures."""

import ctypes
import errno
import functools
import gc
import mmap
import operator
import os
import signal
import sys
import threading
import time
import weakref
from ctypes import (
    CFUNCTYPE,
    POINTER,
    byref,
    c_bool,
    c_byte,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_long,
    c_short,
    c_size_t,
    c_ubyte,
    c_uint,
    c_ulong,
    c_ushort,
    c_void_p,
)
from itertools import product

from test_harness import (
    HOT,
    ROUNDS,
    assert_quiet,
    assert_stays,
    checked,
    compared,
    compiled_code,
    define,
    disturb,
    equal,
    exercise,
    ktjit,
    never,
    outcome,
    warm,
)

INF, NAN = float("inf"), float("nan")
INTEGERS = [c_byte, c_ubyte, c_short, c_ushort, c_int, c_uint, c_long, c_ulong, c_bool]
NUMBERS = {kind.__name__: kind for kind in [*INTEGERS, c_float, c_double]}
EDGES = [
    sign * 2**bits + step for bits in (7, 8, 16, 31, 32, 63) for sign, step in [(1, 0), (-1, -1)]
]


class Index:
    def __index__(self):
        return 3

    def __repr__(self):
        return "Index()"


class Wrapped:
    _as_parameter_ = 4

    def __repr__(self):
        return "Wrapped()"


VALUES = [1, 0, -1, 2, *EDGES, 2**64 + 5, 10**400, True, 0.1, -0.0, 1e300, INF, NAN]
VALUES += [None, "1", b"1", Index(), Wrapped()]


def declare(name, result, *parameters, library=ctypes.CDLL, **options):
    function = library("libm.so.6", **options)[name]
    function.restype, function.argtypes = result, parameters
    return function


def echo(result, *parameters):
    """A C function that gives its first argument, and logs what arrives in its parameters."""
    log = set()

    @never
    def receive(*args):
        log.add(repr(args))
        return args[0]

    return CFUNCTYPE(result, *parameters)(receive), log


@never
def direct(source, namespace, *args):
    """The function, compiled so that it reaches C without the generic call."""
    function = define(source, {**globals(), **namespace})
    code = compiled_code(function, *args)
    assert not ktjit.is_enabled() or ("=foreign" in code and "=generic" not in code), code
    assert_stays(function, *args)
    return function


@never
def quiet(source, *args):
    function = warm(define(source, globals()), *args)
    assert_quiet(function)
    assert_stays(function, *args)
    return function


calls = functools.partial(compared, debug="verify,dump")


@calls(rows=NUMBERS)
def test_numbers_go_in_and_come_back(_, kind):
    function, log = echo(kind, kind)
    cases = [(value,) for value in [*VALUES, kind(1), c_char(b"a")]]
    return exercise(direct("g(a)", {"g": function}, 1), cases), sorted(log)


@calls(rows={kind.__name__: kind for kind in INTEGERS})
def test_an_argument_fills_its_register_as_libffi_does(_, kind):
    wide, log = echo(c_long, c_long)
    function = ctypes.cast(wide, CFUNCTYPE(None, kind))
    return exercise(direct("g(a)", {"g": function}, 1), [(v,) for v in VALUES]), sorted(log)


@calls(rows={kind.__name__: kind for kind in [*INTEGERS, c_void_p]})
def test_a_result_is_cut_to_its_width(_, kind):
    function = ctypes.cast(echo(c_long, c_long)[0], CFUNCTYPE(kind, c_long))
    return exercise(direct("g(a)", {"g": function}, 1), [(v,) for v in [1, 0, 2, -1, *EDGES]])


@calls(rows=NUMBERS)
def test_an_instance_passes_its_value(_, kind):
    function, log = echo(kind, kind)
    compiled = direct("g(v)", {"g": function, "v": (value := kind(1))}, None)
    results = []
    for value.value in [0, 1, -1, 2**63]:
        results.append(outcome(compiled, None))
    return results, sorted(log)


MIXED = [c_int, c_double, c_short, c_float, c_ulong, c_bool, c_double, c_byte, c_long, c_uint]


@calls(rows={"none": [], "mixed": MIXED, "ints": [c_int] * 14, "floats": [c_double] * 8})
def test_many_parameters(_, kinds):
    log = set()
    function = CFUNCTYPE(None, *kinds)(never(lambda *args: log.add(args)))
    forms = {c_double: "b + {}", c_float: "b * {}", c_bool: "a > {}"}
    arguments = ", ".join(forms.get(kind, "a - {}").format(i) for i, kind in enumerate(kinds))
    cases = [(3, 0.1), (2**40, -1e300), (1.5, 2), (3, None)]
    return exercise(direct(f"g({arguments})", {"g": function}, 3, 0.1), cases), sorted(log)


@compared(rows={"ints": [c_int] * 15, "floats": [c_double] * 9, "long": [ctypes.c_longdouble]})
def test_parameters_without_a_short_path(_, kinds):
    function, log = echo(kinds[0], *kinds)
    source = f"g({', '.join(f'a + {i}' for i in range(len(kinds)))})"
    return exercise(define(source, {"g": function}), [(1,), (2.5,)]), sorted(log)


@calls
def test_a_variadic_function_finds_its_floats():
    function = declare("snprintf", c_int, c_char_p, c_size_t, c_char_p, c_double, c_int, c_double)
    text = ctypes.create_string_buffer(64)
    source = "g(text, 64, b'%g %d %g', a, b, -a)"
    return direct(source, {"g": function, "text": text}, 0.5, 7)(2.25, -3), text.value


class Point(ctypes.Structure):
    _fields_ = (("x", c_double), ("n", c_int), ("on", c_bool), ("pair", c_short * 2))


class Liar(c_int * 2):
    @property
    def __class__(self):
        raise KeyError("asked")


class Count(c_int):
    pass


TEXT = ctypes.create_string_buffer(b"abc", 8)
INTS = (c_int * 2)(0x6463, 0)
ADDRESSES = [
    *("b'hello'", "None", "TEXT", "INTS", "ctypes.addressof(TEXT)", "'wide'", "1.5", "True"),
    *("c_char_p(b'xy')", "c_void_p(ctypes.addressof(TEXT))", "c_int(65)", "Count(66)", "Liar(67)"),
    *("byref(c_int(68))", "byref(TEXT, 1)", "byref(c_char(b'\\0'))", "byref(Count(69))"),
    *("ctypes.pointer(c_int(70))", "ctypes.cast(TEXT, POINTER(c_char))", "POINTER(c_int)()"),
    *("c_char_p.from_param(b'z')", "c_int.from_param(1)", "bytearray(b'a')", "Point()"),
    *("c_void_p.from_param(c_char_p(b'q'))", "ctypes.py_object.from_param(TEXT)", "(c_int * 3)()"),
]
POINTERS = {
    "void": (c_void_p, "byref(TEXT)"),
    "char": (c_char_p, "TEXT"),
    "bytes": (c_char_p, "b'text'"),
    "int": (POINTER(c_int), "byref(c_int(71))"),
    "array": (c_int * 2, "INTS"),
}


@calls(rows=POINTERS)
def test_addresses(_, row):
    kind, first = row
    peek = CFUNCTYPE(c_int, c_void_p)(never(lambda at: ctypes.string_at(at, 1)[0] if at else -1))
    namespace = {"g": ctypes.cast(peek, CFUNCTYPE(c_int, kind))}
    results = {}
    for source in ADDRESSES:
        if source == "True" and kind is c_void_p:
            continue
        # A list is copied before each call, and its item is not.
        function = direct("g(a[0])", namespace, [eval(first)])
        results[source] = {outcome(function, [eval(source)]) for _ in range(ROUNDS)}
    return results


@calls
def test_a_result_through_a_reference():
    frexp = declare("frexp", c_double, c_double, POINTER(c_int))
    function = direct("g(a, byref(n)), n.value", {"g": frexp, "n": c_int()}, 10.0)
    return exercise(function, [(10.0,), (1e-300,), (3,), ("3",)])


@calls(rows={"text": c_char_p, "pointer": POINTER(c_ubyte)})
def test_an_address_as_the_result(_, kind):
    namespace = {"g": declare("strchr", kind, c_char_p, c_int)}
    function = direct("g(a + b'!', b)", namespace, b"abc", 98)
    if kind is c_char_p:
        return exercise(function, [(b"abc", 98), (b"x" * 1000, 33), (b"", 1)])
    function, text = direct("g(a, b)", namespace, b"abc", 98), b"hello"
    found = function(text, 108)
    return type(found), found[:3], found._objects, found._b_needsfree_, bool(function(text, 1))


class Doubling:
    @classmethod
    def from_param(cls, value):
        return c_double(2 * value)


class Checked(c_double):
    def _check_retval_(self):
        return "checked", self.value


CHANGES = [
    "g.argtypes = [Doubling]",
    "g.argtypes = None",
    "g.argtypes = [c_double, c_double]",
    "g.argtypes = [c_char_p]",
    "g.argtypes = [c_double]",
    "g.argtypes = [type('Own', (c_double,), {'from_param': Doubling.from_param})]",
    "g.restype = None",
    "g.restype = c_float",
    "g.restype = Checked",
    "g.restype = c_double.__ctype_be__",
    "g.errcheck = lambda result, function, args: (result, args)",
    "g.errcheck = lambda *args: 1 / 0",
    "type(g).__call__ = lambda self, x: 'called'",
    "c_double.from_param = Doubling.from_param",
    "c_double.from_param = Doubling.from_param; g.argtypes = [c_double]",
    "ctypes.memmove(byref(g), byref(declare('sin', None)), 8)",
    "g = declare('sin', c_double, c_double)",
    "g = declare('cosf', c_float, c_float)",
    "g = CFUNCTYPE(c_double, c_double)(('cos', ctypes.CDLL('libm.so.6')), ((1, 'x', 2.0),))",
    "g = abs",
]


@calls(rows=dict(product(CHANGES, [None])))
def test_a_declaration_changes(change, _):
    function = direct("g(a)", {"g": declare("cos", c_double, c_double)}, 0.5)
    return disturb(function, [0.5], change, function.__globals__)


@calls
def test_a_declaration_changes_during_the_call():
    def receive(i):
        if i == 3 * HOT:
            function.restype = c_ubyte
        if i == 4 * HOT:
            function.errcheck = lambda result, *_: -result
        return i

    function = CFUNCTYPE(c_int, c_int)(receive)
    return direct("g(a)", {"g": function}, 1)(7), [function(i) for i in range(5 * HOT)][::97]


@calls
def test_a_callback_sees_and_changes_the_frame():
    seen = set()

    @never
    def receive(x):
        frame = sys._getframe(1)
        seen.add((frame.f_code.co_name, frame.f_lineno, repr(frame.f_locals["half"])))
        if x > 5:
            frame.f_locals["half"] = "changed"
        return x

    source = "half = a / 2\nreturn g(a), half"
    function = direct(source, {"g": CFUNCTYPE(c_double, c_double)(receive)}, 1.0)
    return function(3.0), function(7.0), sorted(seen)


@calls
def test_the_function_and_its_arguments_outlive_the_call():
    @never
    def receive(text, drops):
        if drops:
            holder.clear()
            gc.collect()
            [bytes(600) for _ in range(10)]
        return len(ctypes.string_at(text))

    callback = CFUNCTYPE(c_int, c_void_p, c_int)(receive)
    holder = [ctypes.cast(callback, CFUNCTYPE(c_int, c_char_p, c_int)), bytes([1]) * 600]
    function = direct("holder[0](holder[1], a)", {"holder": holder}, 0)
    reference = weakref.ref(holder[0])
    return function(1), gc.collect() * 0, reference()


@checked(debug="verify,dump")
def test_compiled_code_keeps_no_class_alive():
    kind = type("Own", (ctypes._SimpleCData,), {"_type_": "d"})
    foreign = declare("cos", kind, kind)
    function = direct("a[0](b)", {}, [foreign], 0.5)
    reference = weakref.ref(kind)
    del kind, foreign
    for _ in range(3):
        gc.collect()
    equal(reference(), None)
    equal(warm(function, [abs], -1)([abs], -2), 2)


@calls(rows={"CDLL": ctypes.CDLL, "PyDLL": ctypes.PyDLL})
def test_the_gil_is_released_unless_the_library_keeps_it(_, library):
    holds = library(None).PyGILState_Check
    holds.argtypes = ()
    return direct("g()", {"g": holds}, None)(None)


@calls
def test_another_thread_runs_during_the_call():
    reader, writer = os.pipe()
    namespace = {"g": declare("read", c_long, c_int, c_void_p, c_size_t), "word": "before"}
    function = direct("g(a, TEXT, b), word", namespace, reader, 0)

    def interfere():
        time.sleep(0.05)
        function.__globals__["word"] = "after"
        os.write(writer, b"ab")

    threading.Thread(target=interfere).start()
    return function(reader, 2)


@calls
def test_a_signal_is_handled_after_the_call():
    signal.signal(signal.SIGUSR1, lambda *_: 1 / 0)
    function = direct("g(a)\nreturn 'went on'", {"g": declare("raise", c_int, c_int)}, 0)
    return outcome(function, int(signal.SIGUSR1))


@calls(rows={"swapped": True, "left alone": False})
def test_errno(_, use_errno):
    close = declare("close", c_int, c_int, use_errno=use_errno)
    function = direct("g(a)", {"g": close}, -1)

    def attempt():
        ctypes.set_errno(errno.EPERM)
        results.append((outcome(function, -1), ctypes.get_errno()))

    def in_new_thread():
        results.append((outcome(function, -1), ctypes.get_errno()))
        attempt()

    results = []
    attempt()
    thread = threading.Thread(target=in_new_thread)
    thread.start(), thread.join()
    # The function starts with the private value, too.
    text = declare("snprintf", c_int, c_char_p, c_size_t, c_char_p, use_errno=True)
    buffer = ctypes.create_string_buffer(64)
    describe = direct("g(buffer, 64, b'%m')", {"g": text, "buffer": buffer}, None)
    ctypes.set_errno(errno.ENOENT)
    return results, outcome(describe, None), buffer.value


@calls(rows={"int": c_int, "address": c_void_p})
def test_an_error_of_the_python_api(_, kind):
    check = ctypes.PyDLL(None)["PyLong_AsLong"]
    check.restype, check.argtypes = kind, [c_void_p]
    number, text = 12345, "text"
    source = "try:\n    return g(a)\nexcept TypeError as error:\n    return b[0], error"
    function = direct(source, {"g": check}, id(number), [1])
    return [{outcome(function, id(text), b) for _ in range(3 * ROUNDS)} for b in ([1], [])]


@calls
def test_audit_hooks_hear_the_same():
    function = direct("g(a)", {"g": declare("cos", c_double, c_double)}, 0.5)
    events = []
    sys.addaudithook(never(lambda event, _: event.startswith("ctypes") and events.append(event)))
    return outcome(function, 0.5), events


# Data


@compared(rows=NUMBERS)
def test_items(_, kind):
    array = (kind * 3)()
    holders = {"a[0][b]": array, "a[0][b - 0]": ctypes.cast(array, POINTER(kind))}
    results = []
    for place, holder in holders.items():
        function = quiet(f"{place} = c\nreturn {place}", [holder], 1, 1)
        results += [[outcome(function, [holder], 1, value), bytes(array)] for value in VALUES * 3]
    return results, len(array._objects)


@compared(rows=dict(product(["a[0][b], len(a[0])", "a[0][b] = 7"], [None])))
def test_indices(source, _):
    array = (c_int * 3)(1, 2, 3)
    function = quiet(source, [array], 1)
    keys = [0, 2, 3, -1, -3, -4, 2**70, True, 1.0, None, Index(), slice(1)]
    others = [array, (c_int * 0)(), (c_int.__ctype_be__ * 3)(1, 2, 3), (Count * 3)(), TEXT, INTS]
    return [
        (outcome(function, [one], key), bytes(one)) for one in others for key in keys * 3
    ], outcome(function, [POINTER(c_int)()], 0)


@compared
def test_a_pointer_moves_and_becomes_null():
    array = (c_int * 3)(1, 2, 3)
    pointer = ctypes.cast(byref(array, 4), POINTER(c_int))
    function = quiet("a[0][b]", [pointer], 1)
    results = [outcome(function, [pointer], i) for i in [-1, 0, 1] * ROUNDS]
    pointer.contents = c_int(9)
    return results, outcome(function, [pointer], 0), outcome(function, [type(pointer)()], 0)


@compared(rows=NUMBERS)
def test_fields_and_values(_, kind):
    class Packed(ctypes.Structure):
        _layout_, _pack_ = "ms", 1
        _fields_ = (("before", c_byte), ("value", kind), ("after", c_byte))

    class Either(ctypes.Union):
        _fields_ = (("value", kind), ("all", c_ulong))

    results = []
    for data in Packed(), Either(), kind(), type("Derived", (kind,), {})():
        function = quiet("a[0].value = b\nreturn a[0].value", [data], 1)
        results += [(outcome(function, [data], value), bytes(data)) for value in VALUES * 3]
        results.append(data._objects)
    return results


@compared
def test_fields_without_a_short_path():
    class Bits(ctypes.Structure):
        _fields_ = (("low", c_int, 3), ("value", c_int, 5))

    class WholeBits(ctypes.Structure):
        _fields_ = (("value", c_int, 32),)

    class Swapped(ctypes.BigEndianStructure):
        _fields_ = (("value", c_int),)

    class Text(ctypes.Structure):
        _fields_ = (("value", c_char * 4),)

    class Kept(ctypes.Structure):
        _fields_ = (("value", c_char_p),)

    results = []
    for data in Bits(), WholeBits(), Swapped(), Text(), Kept(), c_int.__ctype_be__(), c_char():
        value = b"a" if isinstance(data, Text | Kept | c_char) else 77
        function = warm(define("a[0].value = b\nreturn a[0].value", {}), [data], value)
        results.append((outcome(function, [data], value), data._objects))
        results.append(isinstance(data, Kept) or bytes(data))
    return results


@compared
def test_parts_of_an_array_need_no_objects():
    points = (Point * 4)()
    source = "p = a[0][b]\np.x += 0.5\np.n = b\np.on = b\np.pair[1] += len(p.pair)\nreturn p.n"
    function = quiet(source, [points], 1)
    ctypes.memset(points, 0, ctypes.sizeof(points))
    return [outcome(function, [points], i) for i in range(-5, 6)], bytes(points)


@compared(rows={"returned": "return p, q, p", "at an exit": "c[0]\nreturn p, q, p"})
def test_a_part_that_is_made_shares_memory_and_references(_, ending):
    class Node(ctypes.Structure):
        _fields_ = (("id", c_int), ("names", c_char_p * 2))

    nodes = (Node * 3)()
    function = quiet(f"p = a[0][b]\nq = p.names\n{ending}", [nodes], 1, [0])
    node, names, again = operator.call(function, [nodes], 2, (0,))
    node.id, names[1] = 5, b"kept"
    facts = node is again, node._b_base_ is nodes, names._b_base_ is node, node._b_needsfree_
    return facts, nodes[2].id, nodes._objects, len(names), ctypes.sizeof(node), vars(node)


@compared
def test_a_part_keeps_its_whole_alive():
    log = []

    class Points(Point * 2):
        def __del__(self):
            log.append("whole")

    def run():
        point = Points()[1]
        point.n = 4
        log.append(point.n)
        point = None
        log.append("after")

    warm(run)
    log.clear()
    operator.call(run)
    return log


@compared
def test_a_linked_list():
    class Link(ctypes.Structure):
        pass

    Link._fields_ = (("value", c_int), ("next", POINTER(Link)))
    links = (Link * 50)()
    for i in range(50):
        links[i].value, links[i].next = i, ctypes.pointer(links[(i + 1) % 50])
    source = "t, p = 0, a[0][0]\nfor _ in range(b):\n    t += p.value\n    p = p.next[0]\nreturn t"
    return warm(define(source, {}), [links], 20)([links], 3 * HOT)


DATA_CHANGES = [
    "ctypes.resize(points, 4096); points[1].n = 9",
    "ctypes.resize(cell, 1 << 17); cell.value = 0",
    "Point.n = property(lambda self: 8)",
    "Point.n = Point.on",
    "del Point.n",
    "Point.__getattribute__ = lambda self, name: 6",
    "Point.__setattr__ = lambda self, name, value: log.append(name)",
    "Point.__del__ = lambda self: log.append('del')",
    "type(points).__getitem__ = lambda self, i: Point(n=i + 20)",
    "type(points).__len__ = lambda self: 11",
    "points.__class__ = Point * 2",
    "points.__class__ = c_int * 3",
    "type(points)._type_ = c_int",
    "c_int.value = 5",
    "c_int._type_ = 'd'",
]


@compared(rows=dict(product(DATA_CHANGES, [None])))
def test_data_changes(change, _):
    points = (Point * 3)()
    points[1].n = 3
    source = "points[a].x = 1.5\nreturn points[a].n, len(points), cell.value"
    function = define(source, {**globals(), "points": points, "cell": c_int(4), "log": (log := [])})
    assert_quiet(warm(function, 1))
    results = disturb(function, [1], change, function.__globals__)
    log.clear()
    return results, outcome(function, 1), log


@checked
def test_a_loop_sees_what_another_process_writes():
    flag = c_int.from_buffer(mmap.mmap(-1, 4))

    def wait():
        while not flag.value:
            pass

    if not os.fork():
        time.sleep(0.3)
        flag.value = 1
        os._exit(0)
    wait()
    assert_quiet(wait)
