"""Load sales into SQLite and query them, then work out the lottery odds for the staff party."""

import decimal
import math
import pickle
import random
import sqlite3
from array import array

SCHEMA = """
CREATE TABLE product (id INTEGER PRIMARY KEY, name TEXT, family TEXT, cents INTEGER);
CREATE TABLE sale (id INTEGER PRIMARY KEY, day INTEGER, customer INTEGER, product INTEGER,
                   quantity INTEGER);

WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
INSERT INTO product SELECT i, 'item ' || i, char(65 + i % 7), 100 + i * 7919 % 9000 FROM n;

WITH RECURSIVE n(i, r) AS (
    SELECT 1, 1 UNION ALL SELECT i + 1, r * 48271 % 2147483647 FROM n WHERE i < 280000
)
INSERT INTO sale SELECT i, r % 365, r / 365 % 20000, 1 + r / 7 % 500, 1 + r / 11 % 5 FROM n;

CREATE INDEX by_customer ON sale (customer, day);
"""

QUERIES = {
    "Revenue by family": """
        SELECT family, count(*), sum(quantity * cents) / 100
        FROM sale JOIN product ON product.id = sale.product
        GROUP BY family ORDER BY family
    """,
    "Best customers": """
        SELECT customer, sum(quantity * cents) AS spent
        FROM sale JOIN product ON product.id = sale.product
        GROUP BY customer ORDER BY spent DESC, customer LIMIT 3
    """,
    "Longest absences": """
        SELECT customer, day - lag(day) OVER (PARTITION BY customer ORDER BY day) AS away
        FROM sale ORDER BY away DESC, customer LIMIT 3
    """,
    "Returning customers": """
        SELECT count(*) FROM (SELECT customer FROM sale GROUP BY customer HAVING count(*) > 20)
    """,
    "Busiest days": """
        SELECT day, count(DISTINCT customer) AS buyers
        FROM sale GROUP BY day ORDER BY buyers DESC, day LIMIT 3
    """,
}


def show(database, title, query):
    print(title)
    for row in database.execute(query):
        print("   ", *row)


def snapshot(database):
    rows = database.execute("SELECT customer, product, quantity FROM sale").fetchall()
    restored = pickle.loads(pickle.dumps(rows))
    restored.sort()
    print("snapshot:", len(restored), "rows,", len(set(restored)), "distinct, last", restored[-1])


def raffle(tickets):
    numbers = array("H", random.Random(12).randbytes(2 * tickets))
    ordered = sorted(numbers)
    missing = set(range(65536)).difference(numbers)
    print(f"raffle: median ticket {ordered[tickets // 2]}, {len(missing)} numbers unsold")


def lottery(balls, drawn):
    ways = math.comb(balls, drawn)
    orders = math.factorial(drawn)
    root = math.isqrt(ways * orders)
    print(f"{ways.bit_length()} bits of tickets, {root % 10**12:012} ends the root of the orders")


def interest(digits):
    with decimal.localcontext() as context:
        context.prec = digits
        growth = (decimal.Decimal("1.035").ln() * 30).exp()
        print("thirty years at 3.5%:", str(growth)[:30])


def main():
    database = sqlite3.connect(":memory:")
    try:
        database.executescript(SCHEMA)
        for title, query in QUERIES.items():
            show(database, title, query)
        snapshot(database)
    finally:
        database.close()
    raffle(400_000)
    lottery(60_000, 20_000)
    interest(800)


if __name__ == "__main__":
    main()
