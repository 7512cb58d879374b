"""Work out the dues that ships owe a harbour, with surcharges, rebates and credit limits."""

import functools
import random
from collections import Counter, namedtuple
from contextlib import contextmanager
from typing import NamedTuple

CALLS = 210000

Charge = namedtuple("Charge", "label pence")


class Visit(NamedTuple):
    agent: str
    kind: str
    tonnage: int
    hours: int
    arrival_hour: int
    passengers: int = 0
    hazardous: bool = False


class Refused(Exception):
    pass


usage = Counter()
SURCHARGES = []


def counted(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        usage[function.__name__] += 1
        return function(*args, **kwargs)

    return wrapper


def bounded(*, least=0, most):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            charge = function(*args, **kwargs)
            if least <= charge.pence <= most:
                return charge
            return charge._replace(pence=min(max(charge.pence, least), most))

        return wrapper

    return decorate


def surcharge(when):
    def register(function):
        SURCHARGES.append((when, function))
        return function

    return register


def banded(*bands):
    def price(amount):
        total = floor = 0
        for ceiling, rate in bands:
            total += max(min(amount, ceiling) - floor, 0) * rate
            floor = ceiling
        return total

    return price


@surcharge(when=lambda visit: not 6 <= visit.arrival_hour < 22)
@counted
@bounded(least=5000, most=60000)
def night_pilot(visit, *, base, **_):
    return Charge("night pilot", base // 8)


@surcharge(when=lambda visit: visit.hours > 48)
@counted
@bounded(most=200000)
def overstay(visit, *, hourly=900, **_):
    return Charge("overstay", (visit.hours - 48) * hourly)


class Tariff:
    tonnage_price = staticmethod(banded((2000, 30), (10000, 22), (100000, 14)))

    def charges(self, visit, **options):
        base = self.tonnage_price(visit.tonnage)
        extras = [rule(visit, base=base, **options) for when, rule in SURCHARGES if when(visit)]
        return [Charge("tonnage", base), *extras]


class CargoTariff(Tariff):
    def charges(self, visit, **options):
        if visit.hazardous and visit.hours > 60:
            raise Refused("hazardous cargo stays too long")
        return [*super().charges(visit, **options), Charge("quay", visit.hours * 400)]


class PassengerTariff(Tariff):
    def charges(self, visit, **options):
        charges = super().charges(visit, hourly=2500, **options)
        charges.append(Charge("landing", visit.passengers * 120))
        return charges


class FerryTariff(PassengerTariff, CargoTariff):
    def charges(self, visit, **options):
        charges = super().charges(visit, **options)
        return [*charges, Charge("rebate", -sum(charge.pence for charge in charges) // 5)]


class Ledger:
    def __init__(self, limit):
        self.limit = limit
        self.owed = Counter()
        self.income = Counter()

    @contextmanager
    def invoice(self, agent):
        lines = []
        yield lines
        total = sum(line.pence for line in lines)
        if self.owed[agent] + total > self.limit:
            raise Refused("over the credit limit")
        self.owed[agent] += total
        for label, pence in lines:
            self.income[label] += pence

    @counted
    def settle(self, agent, share=1.0):
        self.owed[agent] -= int(self.owed[agent] * share)


def main():
    rng = random.Random(88)
    tariffs = {"cargo": CargoTariff(), "cruise": PassengerTariff(), "ferry": FerryTariff()}
    ledger, refusals = Ledger(limit=6_000_000), Counter()
    for _ in range(CALLS):
        kind = rng.choice(list(tariffs))
        visit = Visit(
            f"agent {rng.randrange(40)}",
            kind,
            tonnage=rng.randint(300, 40000),
            hours=rng.randint(2, 72),
            arrival_hour=rng.randrange(24),
            passengers=0 if kind == "cargo" else rng.randint(20, 1800),
            hazardous=rng.random() < 0.1,
        )
        try:
            with ledger.invoice(visit.agent) as lines:
                lines.extend(tariffs[kind].charges(visit))
        except Refused as reason:
            refusals[str(reason)] += 1
        if rng.random() < 0.25:
            ledger.settle(visit.agent, share=0.8)
    for label, pence in ledger.income.most_common():
        print(f"{label:12}{pence / 100:>18,.2f}")
    print(dict(refusals), dict(usage), sep="\n")


if __name__ == "__main__":
    main()
