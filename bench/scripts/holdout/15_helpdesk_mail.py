"""Triage a help desk's mail with the email, html, shlex, argparse and difflib modules."""

import argparse
import difflib
import ipaddress
import pprint
import random
import shlex
import statistics
import textwrap
from collections import Counter
from email import message_from_string, policy
from email.message import EmailMessage
from fractions import Fraction
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlencode, urlsplit

MESSAGES = 850
KNOWN_PROBLEMS = [
    "the projector shows a blank screen",
    "the shared drive is read only",
    "calendar invitations arrive twice",
    "the wireless network drops every hour",
    "the badge reader does not open the door",
    "the laptop will not wake from sleep",
]
REMARKS = [
    "It worked on Friday and nothing has changed since.",
    "Restarting helps for about ten minutes.",
    "Two others on this floor see the same thing.",
    "I need it for a meeting this afternoon.",
    "The message disappears before I can read it.",
]
FLOORS = list(ipaddress.ip_network("192.0.2.0/24").subnets(prefixlen_diff=2))


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tag = None
        self.prose, self.commands, self.links = [], [], []

    def handle_starttag(self, tag, attrs):
        self.tag = tag
        if tag == "a":
            self.links.append(dict(attrs)["href"])

    def handle_data(self, data):
        if data.strip():
            (self.commands if self.tag == "code" else self.prose).append(data.strip())


def write_message(rng, number):
    subject = "".join(letter for letter in rng.choice(KNOWN_PROBLEMS) if rng.random() > 0.08)
    remarks = rng.choices(REMARKS, k=rng.randint(3, 8))
    query = urlencode({"address": f"192.0.2.{rng.randint(1, 254)}", "note": remarks[0]})
    command = ["--urgency", str(rng.randint(1, 4)), "--hours", f"{rng.randint(1, 9)}/4"]
    command += ["--tag", rng.choice(["first line", "site visit", "needs parts"])]
    message = EmailMessage()
    message["From"] = f"Desk {number} <desk{number}@office.example>"
    message["To"] = "Help <help@office.example>"
    message["Subject"] = subject.strip()
    message.set_content(
        "".join(f"<p>{remark}</p>\n" for remark in remarks)
        + f'<a href="https://office.example/device?{query}">my device</a>\n'
        + f"<code>{shlex.join(command)}</code>\n",
        subtype="html",
    )
    return message.as_string()


def command_parser():
    parser = argparse.ArgumentParser(prog="ticket")
    parser.add_argument("--urgency", type=int, choices=range(1, 5), default=2)
    parser.add_argument("--hours", type=Fraction, default=Fraction(1, 2))
    parser.add_argument("--tag", action="append", default=[])
    return parser


def triage(raw, parser):
    message = message_from_string(raw, policy=policy.default)
    page = Page()
    page.feed(message.get_content())
    page.close()
    options = parser.parse_args(shlex.split(page.commands[0]))
    address = ipaddress.ip_address(parse_qs(urlsplit(page.links[0]).query)["address"][0])
    matches = difflib.get_close_matches(str(message["Subject"]), KNOWN_PROBLEMS, n=1)
    return {
        "from": message["From"].addresses[0].username,
        "problem": matches[0] if matches else "unknown",
        "floor": next(n for n, network in enumerate(FLOORS) if address in network),
        "text": textwrap.wrap(" ".join(page.prose), width=48),
        **vars(options),
    }


def main():
    rng = random.Random(404)
    parser = command_parser()
    tickets = [triage(write_message(rng, number), parser) for number in range(MESSAGES)]
    latest, changed = {}, 0
    for ticket in tickets:
        card = pprint.pformat(ticket, width=60).splitlines()
        previous = latest.get(ticket["problem"], [])
        changed += sum(line.startswith("+") for line in difflib.unified_diff(previous, card))
        latest[ticket["problem"]] = card
    hours = [ticket["hours"] for ticket in tickets]
    pprint.pp(Counter(ticket["problem"] for ticket in tickets).most_common(3))
    print("by floor:", sorted(Counter(ticket["floor"] for ticket in tickets).items()))
    print(f"{sum(hours)} hours, variance {statistics.pvariance(hours)}, {changed} lines changed")


if __name__ == "__main__":
    main()
