"""Settle health insurance claims: validation, plans built from mixins, and an audit trail."""

import random
from contextlib import suppress
from functools import partial, wraps
from typing import NamedTuple


class Claim(NamedTuple):
    member: int
    treatment: str
    amount: int
    in_network: bool
    days_late: int

    @property
    def preventive(self):
        return self.treatment in ("checkup", "vaccine")


class Decision(NamedTuple):
    paid: int
    notes: tuple = ()

    def reduced(self, to, note):
        return Decision(to, (*self.notes, note)) if to < self.paid else self


class Rejected(ValueError):
    pass


def between(low, high):
    return lambda value: low <= value <= high


def one_of(*allowed):
    def check(value):
        return value in allowed

    return check


def requires(**checks):
    def decorator(method):
        @wraps(method)
        def checked(self, claim, *args, **kwargs):
            for name, check in checks.items():
                if not check(getattr(claim, name)):
                    raise Rejected(name)
            return method(self, claim, *args, **kwargs)

        return checked

    return decorator


def sampled(every, into):
    """Keeps each n-th result for the auditors."""

    def decorator(function):
        seen = 0

        @wraps(function)
        def sampling(*args, **kwargs):
            nonlocal seen
            result = function(*args, **kwargs)
            seen += 1
            if seen % every == 0:
                into.append(result)
            return result

        return sampling

    return decorator


class CaseFile:
    """Counts how each case ends."""

    def __init__(self, outcomes, plan):
        self.outcomes, self.plan = outcomes, plan

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        key = (self.plan, "settled" if kind is None else f"bad {error}")
        self.outcomes[key] = self.outcomes.get(key, 0) + 1
        return False


TREATMENTS = ("checkup", "vaccine", "dental", "surgery", "physio")


class Plan:
    def __init__(self, *, name):
        self.name = name

    @requires(amount=between(1, 9000), treatment=one_of(*TREATMENTS), days_late=between(0, 90))
    def assess(self, claim, emergency=False):
        return Decision(claim.amount)


class Deductible(Plan):
    def __init__(self, *, deductible, **kwargs):
        super().__init__(**kwargs)
        self.deductible = deductible
        self.met = {}

    def assess(self, claim, **kwargs):
        decision = super().assess(claim, **kwargs)
        if claim.preventive:
            return decision
        own = min(decision.paid, self.deductible - self.met.setdefault(claim.member, 0))
        self.met[claim.member] += own
        return decision.reduced(decision.paid - own, "deductible")


class Network(Plan):
    def assess(self, claim, emergency=False):
        decision = super().assess(claim, emergency=emergency)
        if claim.in_network or emergency:
            return decision
        return decision.reduced(to=decision.paid * 6 // 10, note="out of network")


class Capped(Plan):
    def __init__(self, *, caps, **kwargs):
        super().__init__(**kwargs)
        self.caps = caps

    def assess(self, claim, **kwargs):
        decision = super().assess(claim, **kwargs)
        return decision.reduced(self.caps.get(claim.treatment, decision.paid), "cap")


class Bronze(Capped, Network, Deductible):
    pass


class Silver(Network, Deductible):
    pass


audit = []


@sampled(every=25_000, into=audit)
def settle(plan, claim, *, outcomes, **circumstances):
    with suppress(Rejected), CaseFile(outcomes, plan.name):
        return plan.assess(claim, **circumstances)
    return Decision(0, ("rejected",))


def run_year(claims):
    plans = [
        Bronze(name="bronze", deductible=2000, caps={"dental": 400, "physio": 250}),
        Silver(name="silver", deductible=500),
        Capped(name="gold", caps={"dental": 1500}),
    ]
    outcomes, paid = {}, [0] * len(plans)
    process = partial(settle, outcomes=outcomes)
    draw = random.Random(8).random
    for n in range(claims):
        treatment = TREATMENTS[int(draw() * 5)] if n % 70 else "massage"
        claim = Claim(n % 9001, treatment, int(draw() ** 3 * 9500), draw() < 0.8, n % 94)
        tier = claim.member % 3
        paid[tier] += process(plans[tier], claim, emergency=n % 17 == 0).paid
    for (plan, outcome), total in sorted(outcomes.items()):
        print(f"{plan:7}{outcome:15}{total:7}")
    print("paid:", paid)
    print(*audit, sep="\n")


run_year(400_000)
