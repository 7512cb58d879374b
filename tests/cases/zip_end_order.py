"""When a `zip` of temporaries ends, their items die in the order in which it lets go of them."""

log = []


class Item:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        log.append(self.name)


def items(side, count):
    return [Item(f"{side}{i}") for i in range(count)]


def plain(left, right):
    for _x, _y in zip(items("a", left), items("b", right), strict=False):
        pass


def strict(left, _):
    for _x, _y in zip(items("a", left), reversed(items("b", left)), strict=True):
        pass


def counted(left, right):
    for _i, (_x, _y) in enumerate(zip(items("a", left), items("b", right), strict=False)):
        pass


for function in plain, strict, counted:
    for counts, calls in ((900, 905), 1), ((905, 900), 1), ((3, 5), 600), ((5, 3), 600):
        for _ in range(calls):
            log.clear()
            function(*counts)
        print(log[:5], log[-10:])
