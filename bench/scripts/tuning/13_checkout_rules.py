"""Price a month of shopping baskets: discounts, shipping, tax and store credit."""

import functools
import random
from collections import Counter, namedtuple
from contextlib import contextmanager

Customer = namedtuple("Customer", "name tier country")
Line = namedtuple("Line", "category cents quantity")
Quote = namedtuple("Quote", "goods discount shipping tax")

TAX = {"DE": 19, "FR": 20, "CH": 8, "US": 0}
calls = Counter()
promotions = []


class Declined(Exception):
    pass


def audited(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        calls[function.__name__] += 1
        return function(*args, **kwargs)

    return wrapper


def at_most(limit):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return min(limit, function(*args, **kwargs))

        return wrapper

    return decorate


def promotion(function):
    promotions.append(function)
    return function


def subtotal(lines, category=None):
    return sum(line.cents * line.quantity for line in lines if category in (None, line.category))


def category_sale(category, percent):
    def sale(customer, lines, **_):
        return subtotal(lines, category=category) * percent // 100

    return sale


promotion(audited(category_sale("garden", 15)))
promotion(audited(category_sale("toys", 10)))


@promotion
@audited
@at_most(2500)
def loyalty(customer, lines, *, weekend=False):
    percent = {"gold": 8, "silver": 4}.get(customer.tier, 0) + (2 if weekend else 0)
    return subtotal(lines) * percent // 100


@promotion
@audited
@at_most(4000)
def three_for_two(customer, lines, **_):
    return sum(line.cents * (line.quantity // 3) for line in lines if line.category == "books")


class Pricing:
    def shipping(self, customer, goods):
        return 0 if goods >= 10_000 else 495

    @audited
    def quote(self, customer, lines, **conditions):
        goods = subtotal(lines)
        discount = max(rule(customer, lines, **conditions) for rule in promotions)
        return Quote(goods, discount, self.shipping(customer, goods - discount), tax=0)


class TaxedPricing(Pricing):
    def quote(self, customer, lines, **conditions):
        quote = super().quote(customer, lines, **conditions)
        return quote._replace(tax=(quote.goods - quote.discount) * TAX[customer.country] // 100)


class ExportPricing(TaxedPricing):
    def shipping(self, customer, goods):
        return super().shipping(customer, goods) + 1200 + goods // 100


class Ledger:
    def __init__(self):
        self.balances = Counter()
        self.pending = []

    @contextmanager
    def transaction(self):
        self.pending = []
        try:
            yield self
        except Declined:
            for account, cents in reversed(self.pending):
                self.balances[account] -= cents
            raise

    @audited
    def post(self, account, cents, *, floor=None):
        if floor is not None and self.balances[account] + cents < floor:
            raise Declined(account)
        self.balances[account] += cents
        self.pending.append((account, cents))


def main():
    rng = random.Random(13)
    tiers, categories = ["basic", "silver", "gold"], ["books", "garden", "toys", "food"]
    customers = [Customer(f"c{n}", rng.choice(tiers), rng.choice(list(TAX))) for n in range(900)]
    stock = [Line(rng.choice(categories), rng.randint(99, 3999), n % 4 + 1) for n in range(400)]
    home, export = TaxedPricing(), ExportPricing()
    ledger = Ledger()
    declined = 0

    for number in range(130_000):
        customer = rng.choice(customers)
        lines = rng.choices(stock, k=number % 6 + 1)
        pricing = home if customer.country in ("DE", "FR") else export
        goods, discount, shipping, tax = pricing.quote(customer, lines, weekend=number % 7 > 4)
        try:
            with ledger.transaction() as books:
                books.post("sales", goods - discount)
                books.post("shipping", shipping)
                books.post(f"tax {customer.country}", tax)
                books.post(customer.name, discount - goods - shipping - tax, floor=-2_600_000)
        except Declined:
            declined += 1

    for account, cents in sorted(ledger.balances.items()):
        if cents > 0:
            print(f"{account:10}{cents / 100:16,.2f}")
    print(f"{declined} declined; the books balance: {ledger.balances.total() == 0}")
    print(dict(sorted(calls.items())))


if __name__ == "__main__":
    main()
