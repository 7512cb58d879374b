"""Scale a canteen's recipes from kitchen commands and print the cards and their changes."""

import argparse
import calendar
import copy
import difflib
import pprint
import random
import shlex
import statistics
import string
import textwrap
import tomllib
from collections import ChainMap, defaultdict
from fractions import Fraction

RECIPES = 60
MONTHS = 60
PANTRY = ["barley", "carrots", "lentils", "onions", "butter", "flour", "leeks", "potatoes"]
PANTRY += ["parsnips", "cabbage", "tomatoes", "rice", "mushrooms", "split peas", "spinach"]
VERBS = ["Chop", "Rinse", "Simmer", "Fold in", "Brown", "Season", "Roast"]
ENDINGS = ["until just tender", "over a low flame", "in a well-oiled pan", "and leave to rest"]
DEFAULTS = {"course": "main", "note": "Serve hot."}
CARD = string.Template("$title ($course, serves $serves)\n$ingredients\n$method\n$note")


def write_recipe(number, rng):
    items = rng.sample(PANTRY, rng.randint(5, 9))
    method = " ".join(f"{rng.choice(VERBS)} the {item} {rng.choice(ENDINGS)}." for item in items)
    lines = [
        f'title = "{items[0]} and {items[1]} no. {number}"',
        f"serves = {rng.choice((4, 6, 8))}",
        f'method = """{method}"""',
    ]
    if number % 3 == 0:
        lines.append('course = "soup"  # goes out first')
    for item in items:
        amount = f"{rng.randint(1, 9)}/{rng.choice((2, 3, 4, 8))}"
        lines += ["[[ingredients]]", f'name = "{item}"', f'cups = "{amount}"']
    return "\n".join(lines)


def command_parser():
    parser = argparse.ArgumentParser(prog="cook")
    parser.add_argument("recipe", type=int)
    parser.add_argument("--serves", type=int, required=True)
    parser.add_argument("--without", action="append", default=[])
    parser.add_argument("--note")
    return parser


def commands(rng):
    for month in range(MONTHS):
        for week in calendar.monthcalendar(2031 + month // 12, month % 12 + 1):
            for weekday, day in enumerate(week):
                if not day or weekday == calendar.SUNDAY:
                    continue
                for _ in range(2):
                    words = [str(rng.randrange(RECIPES)), "--serves", str(rng.randint(10, 90))]
                    if rng.random() < 0.6:
                        item = rng.choice(PANTRY)
                        slip = rng.randrange(len(item))
                        words += ["--without", item[:slip] + item[slip + 1 :]]
                    if rng.random() < 0.3:
                        words += ["--note", f"Keep some for {calendar.day_name[weekday]}'s tea."]
                    yield shlex.join(words)


def adapt(recipe, order):
    adapted = copy.deepcopy(recipe)
    banned = [
        name for typed in order.without for name in difflib.get_close_matches(typed, PANTRY, 1)
    ]
    adapted["ingredients"] = [item for item in adapted["ingredients"] if item["name"] not in banned]
    for item in adapted["ingredients"]:
        cups = Fraction(item["cups"]) * Fraction(order.serves, recipe["serves"])
        item["cups"] = cups.limit_denominator(4)
    adapted["serves"] = order.serves
    if order.note:
        adapted["note"] = order.note
    return adapted


def mixed_number(amount):
    whole, part = divmod(Fraction(amount), 1)
    return " ".join(str(piece) for piece in (whole, part) if piece) or "0"


def card(recipe):
    listing = "\n".join(
        f"{mixed_number(i['cups'])} cups {i['name']}" for i in recipe["ingredients"]
    )
    shown = {
        "title": string.capwords(recipe["title"]),
        "ingredients": textwrap.indent(listing, "  * "),
        "method": textwrap.fill(recipe["method"], width=46),
    }
    return CARD.substitute(ChainMap(shown, recipe, DEFAULTS)).splitlines()


def main():
    rng = random.Random(1945)
    book = [write_recipe(number, rng) for number in range(RECIPES)]
    parser = command_parser()
    used = defaultdict(list)
    changes = []
    for command in commands(rng):
        order = parser.parse_args(shlex.split(command))
        recipe = tomllib.loads(book[order.recipe])
        adapted = adapt(recipe, order)
        delta = difflib.unified_diff(card(recipe), card(adapted), lineterm="", n=1)
        changes.append(sum(line.startswith(("+", "-")) for line in delta) - 2)
        for item in adapted["ingredients"]:
            used[item["name"]].append(item["cups"])
    print(f"{len(changes)} cards, changed lines {statistics.mean(changes):.2f} on average")
    summary = {
        name: {
            "total": mixed_number(sum(amounts)),
            "median": mixed_number(statistics.median(amounts)),
            "spread": round(statistics.stdev(amounts), 2),
        }
        for name, amounts in used.items()
    }
    pprint.pp(dict(sorted(summary.items())[:5]), width=90)


if __name__ == "__main__":
    main()
