"""Apply a community tool library's lending rules to a long run of requests."""

import random
from collections import Counter, defaultdict, namedtuple
from contextlib import contextmanager
from functools import wraps
from typing import NamedTuple

DAYS = 3650
Tool = namedtuple("Tool", "code kind daily_fee powered")
Member = namedtuple("Member", "number age trained plan")
activity = Counter()


class Loan(NamedTuple):
    member: Member
    tool: Tool
    due: int
    renewals: int = 0


class Refused(Exception):
    pass


def recorded(method):
    @wraps(method)
    def wrapper(*args, **kwargs):
        try:
            result = method(*args, **kwargs)
        except Refused as reason:
            activity[f"refused: {reason}"] += 1
            return None
        activity[method.__name__] += 1
        return result

    return wrapper


def requires(rule, reason):
    def decorate(method):
        @wraps(method)
        def wrapper(self, *args, **kwargs):
            if not rule(self, *args, **kwargs):
                raise Refused(reason)
            return method(self, *args, **kwargs)

        return wrapper

    return decorate


def owes_less_than(limit):
    def rule(library, member, *args, **kwargs):
        return library.owed[member.number] < limit

    return rule


def may_operate(library, member, tool, **kwargs):
    return not tool.powered or (member.trained and member.age >= 18)


def late_fine(per_day, *, grace=0, cap=1500):
    def fine(days_late):
        return min(cap, max(0, days_late - grace) * per_day)

    return fine


class Plan:
    limit = 2

    def __init__(self, fine):
        self.fine = fine

    def fee(self, tool, days, *, delivered=False):
        return tool.daily_fee * days + (400 if delivered else 0)


class Household(Plan):
    limit = 4

    def fee(self, tool, days, **options):
        return super().fee(tool, days - days // 4, **options)


class Concession(Plan):
    def fee(self, *args, **options):
        return super().fee(*args, **options) * 6 // 10


class Charity(Concession, Household):
    def fee(self, *args, **options):
        return min(900, super().fee(*args, **options))


class Library:
    def __init__(self):
        self.today = 0
        self.loans = {}
        self.holding = Counter()
        self.owed = defaultdict(int)
        self.takings = 0

    @contextmanager
    def account(self, member):
        """Collect charges, and post them only if the whole request goes through."""
        charges = []
        yield charges.append
        self.owed[member.number] += sum(charges)

    @recorded
    @requires(owes_less_than(2500), "in arrears")
    @requires(may_operate, "not trained")
    def borrow(self, member, tool, days=3, **options):
        with self.account(member) as charge:
            charge(member.plan.fee(tool, days, **options))
            if tool.code in self.loans:
                raise Refused("already out")
            if self.holding[member.number] >= member.plan.limit:
                raise Refused("too many loans")
            self.holding[member.number] += 1
            self.loans[tool.code] = Loan(member, tool, self.today + days)

    @recorded
    @requires(owes_less_than(4000), "in arrears")
    def renew(self, member, loan, *, days):
        if loan.renewals == 2 or loan.due < self.today:
            raise Refused("cannot renew")
        with self.account(member) as charge:
            charge(member.plan.fee(loan.tool, days))
            renewed = loan._replace(due=loan.due + days, renewals=loan.renewals + 1)
            self.loans[loan.tool.code] = renewed

    @recorded
    def give_back(self, member, loan, damaged=False):
        with self.account(member) as charge:
            charge(member.plan.fine(self.today - loan.due))
            if damaged:
                charge(10 * loan.tool.daily_fee)
            del self.loans[loan.tool.code]
            self.holding[member.number] -= 1

    @recorded
    def settle(self, member):
        self.takings += self.owed.pop(member.number, 0)


def main():
    rng = random.Random(13)
    plans = [
        Plan(late_fine(80)),
        Household(late_fine(60, grace=1)),
        Concession(late_fine(30, grace=2, cap=500)),
        Charity(late_fine(10, grace=5)),
    ]
    kinds = [("ladder", 90, False), ("drill", 150, True), ("spade", 40, False), ("saw", 220, True)]
    tools = [Tool(code, *rng.choice(kinds)) for code in range(700)]
    members = [
        Member(n, rng.randint(16, 85), rng.random() < 0.7, rng.choice(plans)) for n in range(400)
    ]
    library = Library()
    for day in range(DAYS):
        library.today = day
        for member in rng.sample(members, 60):
            options = {"delivered": True} if rng.random() < 0.1 else {}
            library.borrow(member, rng.choice(tools), days=rng.randint(1, 7), **options)
        for loan in list(library.loans.values()):
            if loan.due <= day and (roll := rng.random()) < 0.6:
                if roll < 0.2:
                    library.renew(loan.member, loan, days=3)
                else:
                    library.give_back(loan.member, loan, damaged=roll > 0.59)
        for member in rng.sample(members, 20):
            library.settle(member)
    for name, count in sorted(activity.items()):
        print(f"{name:<26}{count:>7}")
    print(f"took {library.takings / 100:,.2f}, still owed {sum(library.owed.values()) / 100:,.2f}")


if __name__ == "__main__":
    main()
