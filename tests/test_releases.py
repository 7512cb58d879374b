"""What one release's interpreter does in its own way. Most of it is run on every release."""

import gc
import sys

from test_harness import (
    HOT,
    assert_compiled,
    assert_quiet,
    checked,
    compared,
    entries,
    equal,
    ktjit,
    never,
    outcome,
    warm,
)

# From 3.15 on, the interpreter steps through these by an index on its stack.
INDEXED = {
    "list": lambda count: list(range(count)),
    "tuple": lambda count: tuple(range(count)),
    "str": lambda count: "abc" * (count // 3),
    "wide str": lambda count: "aé€" * (count // 3),
    "bytes": lambda count: b"abc" * (count // 3),
}


@compared(rows=INDEXED)
def test_loops_are_entered_in_mid_sequence(_, make):
    def nested(outer, inner):
        seen = []
        for a in outer:
            for b in inner:
                seen.append((a, b))
        assert_compiled(nested)
        return len(seen), seen[::97]

    return nested(make(9), make(3 * HOT))


@compared(rows=INDEXED)
def test_generators_that_the_interpreter_has_started(_, make):
    def items(sequence):
        for item in sequence:
            yield item, 1

    @never
    def started(sequence):
        generators = [items(sequence), ((item, 2) for item in sequence)]
        return generators, [generator.send(None) for generator in generators]

    def consume(generator):
        total = []
        for item in generator:
            total.append(item)
        return total

    results = []
    for _ in range(HOT // 4):
        (first, second), heads = started(make(12))
        results = [heads, consume(first), list(second)]
    assert_compiled(consume)
    return results


@compared(rows=INDEXED)
def test_a_sequence_as_a_delegate(_, make):
    def delegator(sequence):
        for _ in range(3):
            yield from sequence

    for _ in range(HOT):
        items = list(delegator(make(6)))
    generator = delegator(make(6))
    for _ in range(9):
        next(generator)
    return items, type(generator.gi_yieldfrom), outcome(generator.send, 1)


@compared
def test_an_error_from_a_delegate_unwinds_a_loop_over_a_list():
    def inner(i):
        yield i
        yield 1 // (i - HOT)

    def outer():
        for i in list(range(2 * HOT)):
            yield from inner(i)

    return outcome(sum, outer())


@compared(rows={"list": [1, 2], "dict": {1: 2}, "iterator": iter(()), "none": None})
def test_a_generator_expression_takes_its_iterator_at_once(_, other):
    def lazily(source):
        return (item for item in source)

    warm(lazily, [1, 2, 3])
    return outcome(lazily, other), outcome(lambda: list(lazily(other)))


@checked(rows={name: name for name in ("list", "set", "any", "sum")}, modes=["1"])
def test_generator_expressions_are_fused(_, consumer):
    for source in "items", "range(len(items))", "enumerate(items)":
        target = "_, x" if "enumerate" in source else "x"
        namespace = {}
        exec(f"def fused(items): return {consumer}(x * 0 for {target} in {source})", namespace)
        assert_quiet(warm(namespace["fused"], [1, 2, 3]), "fused.<locals>.<genexpr>")


@checked
def test_a_generator_does_not_release_a_constant_that_it_borrowed():
    def halves():
        kept, replaced = 1234.5, 6789.5
        yield
        for _ in range(4):
            replaced = replaced / 2
            yield kept + replaced

    def consume(generator):
        total = 0.0
        for item in generator:
            total += item
        return total

    @never
    def started():
        generator = halves()
        generator.send(None)
        return generator

    def counts():
        gc.collect()
        return [sys.getrefcount(c) for c in halves.__code__.co_consts if type(c) in (float, tuple)]

    before = counts()
    for _ in range(HOT):
        equal(consume(started()), sum(started()))
    assert_compiled(consume)
    equal(counts(), before)


@compared(rows={"display": "a, b", "slice": "(a, b, a)[1:]", "copy": "tuple([a, b])"})
def test_whether_a_new_tuple_is_tracked(_, source):
    make = warm(eval(f"lambda a, b: ({source})"), 1, 2)
    gc.disable()
    return [gc.is_tracked(item) for item in map(make, (1, 1.5, [], 1), (2, "b", 2, {}))]


@compared(rows=dict.fromkeys(["{**a}", "dict(**a, **a)", "print(*a)"]))
def test_messages_of_spreading(source, _):
    class Broken:
        def keys(self):
            raise AttributeError("inside")

    function = warm(eval(f"lambda a: {source} if a else 0"), {})
    return [outcome(function, a) for _ in range(50) for a in (1, Broken())][-2:]


if sys.version_info >= (3, 15):
    LAZY_READS = {
        "global": "colorsys.ONE_THIRD",
        "from": "TWO_THIRD",
        "attribute": "module.colorsys.ONE_THIRD",
    }

    @compared(rows=LAZY_READS)
    def test_a_lazy_import_is_resolved_by_compiled_code(_, expression):
        module = type(sys)("lazily")
        module.module = module
        imports = "lazy import colorsys\nlazy from colorsys import TWO_THIRD\n"
        exec(f"{imports}def read(a): return {expression} if a else 0", vars(module))
        results = []
        for _ in range(12):
            results.append(outcome(warm(module.read, 1), 1))
            exec(imports, vars(module))
            results.append(outcome(module.read, 1))
        return results

    @compared
    def test_lazy_imports_within_a_hot_loop():
        namespace = {"__name__": "lazily"}
        source = f"""if True:
            import ktjit
            total = 0
            for i in range({3 * HOT}):
                lazy import colorsys
                lazy from colorsys import ONE_THIRD
                total += colorsys.TWO_THIRD + ONE_THIRD
        """
        exec(source, namespace)
        return namespace["total"]

    @compared
    def test_a_placeholder_that_compiled_code_stores_in_a_global():
        namespace = {"__name__": "lazily"}
        source = """if True:
            lazy import colorsys
            slot = 0
            def swap(values):
                global slot
                for value in values:
                    slot = value
                    seen = type(slot)
                return seen
        """
        exec(source, namespace)
        swap = warm(namespace["swap"], [[], {}, (), None])
        return [outcome(swap, [[], namespace["colorsys"]]) for _ in range(3)]

    @compared
    def test_slots_of_a_tuple():
        class Tagged(tuple):
            __slots__ = ("tag",)

        def tag(items, value):
            tagged = Tagged(items)
            tagged.tag = [value]
            return tagged.tag, tagged[-1], len(tagged)

        warm(tag, (1, 2), 3)
        return [outcome(tag, tuple(range(count)), count) for count in range(1, 6)]

    @compared
    def test_frozen_dicts():
        def look(table, key):
            return table.get(key), key in table, len(table), [*table], table[key]

        warm(look, {"a": 1}, "a")
        frozen = frozendict(a=2)  # noqa: F821
        return [outcome(look, frozen, key) for _ in range(50) for key in "ab"][-2:]


@checked
def test_a_thread_starts_in_compiled_code():
    import _thread

    def finish(lock):
        lock.release()

    lock = _thread.allocate_lock()
    for _ in range(HOT):
        lock.acquire()
        _thread.start_new_thread(finish, (lock,))
    lock.acquire()
    assert not ktjit.is_enabled() or "call" in entries(finish)
