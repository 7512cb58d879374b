"""Tidy up the CSV export of a year of card payments and say where the money went."""

import csv
import io
import random
from collections import Counter, defaultdict

SHOPS = {
    "groceries": ["FRESH MART", "Corner  Bakery", "green grocer ltd"],
    "travel": ["CITY TRANSIT", "Rail, Coach & Co", "fuel stop"],
    "eating out": ["Luigi's Pizza", "NOODLE BAR LTD", "the coffee cart"],
    "home": ["Hardware Depot INC", "POWER AND LIGHT", "net-connect"],
}
NOISE = {"ltd", "inc", "pos", "sq", "the"}
TOWNS = ["Leeds", "york", "HULL", "Bath ", " Derby"]
PEOPLE = ["Okafor, Ada", "LINDQVIST, BO", "tanaka, chie", "Moreau,Didier", "Singh, Esha"]


def fake_export(rows):
    random.seed(365)
    names = [name for group in SHOPS.values() for name in group] + ["misc vendor"]
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["Date", "Card holder", "Description", "Amount"])
    for n in range(rows):
        month, day = n * 12 // rows + 1, n % 28 + 1
        date = f"{day:02}/{month:02}/2023" if n % 3 else f"2023-{month:02}-{day:02}"
        prefix = random.choice(["", "POS ", "SQ *"])
        description = f"{prefix}{random.choice(names)} #{n % 89:04} / {random.choice(TOWNS)}"
        amount = f"${1.5 / (random.random() + 0.001):,.2f}"
        if n % 41 == 0:
            amount = f"({amount})"
        writer.writerow([date, random.choice(PEOPLE), description, amount if n % 503 else "n/a"])
    return out.getvalue()


def iso_date(text):
    if "/" in text:
        return "-".join(reversed(text.split("/")))
    return text


def to_cents(text):
    refund = text.startswith("(") and text.endswith(")")
    whole, _, fraction = text.strip("()").lstrip("$").replace(",", "").partition(".")
    if not whole.isdigit():
        return None
    cents = int(whole + fraction.ljust(2, "0"))
    return -cents if refund else cents


def merchant(text):
    words = text.casefold().replace("*", " ").replace("-", " ").split()
    return " ".join(w.capitalize() for w in words if w not in NOISE and not w.startswith("#"))


def person(text):
    last, first = (part.strip().title() for part in text.split(","))
    return f"{first} {last}"


def money(cents):
    return f"{'-' if cents < 0 else ''}${abs(cents) // 100:,}.{abs(cents) % 100:02}"


category_of = {merchant(name): group for group, names in SHOPS.items() for name in names}


def load(text):
    payments, unreadable = [], 0
    for row in csv.DictReader(io.StringIO(text)):
        cents = to_cents(row["Amount"])
        if cents is None:
            unreadable += 1
            continue
        shop, town = row["Description"].rsplit("/", 1)
        payments.append(
            (iso_date(row["Date"]), person(row["Card holder"]), merchant(shop), town.strip(), cents)
        )
    return payments, unreadable


def report(payments):
    monthly = defaultdict(lambda: defaultdict(int))
    haunts = defaultdict(Counter)
    for date, who, shop, town, cents in payments:
        monthly[date[:7]][category_of.get(shop, "other")] += cents
        haunts[who][f"{shop} ({town.upper()})"] += 1

    columns = [*SHOPS, "other"]
    print("month  " + "".join(column.rjust(14) for column in columns))
    for month, totals in sorted(monthly.items()):
        print(month + "".join(money(totals[column]).rjust(14) for column in columns))
    for who in sorted(haunts, key=lambda name: name.split()[-1]):
        print(f"{who:.<18}", "; ".join(f"{s} x{n}" for s, n in haunts[who].most_common(2)))

    repeats = Counter((date, who, shop, cents) for date, who, shop, _, cents in payments)
    print(sum(n - 1 for n in repeats.values()), "possible double charges")
    ledger = [
        f"{date} | {who:<14} | {shop[:16]:<16} | {money(cents):>10}"
        for date, who, shop, _, cents in sorted(payments, key=lambda p: (p[1], -p[4], p[0]))
    ]
    print(*ledger[:3], f"... and {len(ledger) - 3} more", sep="\n")


if __name__ == "__main__":
    payments, unreadable = load(fake_export(155_000))
    print(f"{len(payments)} payments, {unreadable} unreadable")
    report(payments)
