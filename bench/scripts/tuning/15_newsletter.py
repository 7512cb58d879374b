"""Turn event listings in TOML into newsletter e-mails, then read them back as a subscriber."""

import calendar
import datetime
import email
import email.policy
import hashlib
import html
import logging
import pprint
import tomllib
import uuid
from email.message import EmailMessage
from html.parser import HTMLParser
from io import StringIO
from urllib.parse import quote, urlencode, urljoin

SITE = "https://club.example/events/"
TITLES = ["Chess & cake", "Repair café", "Night walk <easy>", "Seed swap", "Quiz: the '90s"]

journal = StringIO()
logging.basicConfig(stream=journal, level=logging.INFO, format="%(levelname)s %(message)s")
log = logging.getLogger("newsletter")


def listing(issue):
    year, month = 2010 + issue // 12, issue % 12 + 1
    parts = [f'[issue]\nnumber = {issue}\nyear = {year}\nmonth = {month}\neditor = "Zoë"\n']
    for n in range(8):
        parts.append(
            f'[[event]]\ntitle = "{TITLES[(issue + n) % 5]}"\n'
            f'when = "{n * 3 + 2} {calendar.month_abbr[month]} {year}, {10 + n}:30"\n'
            f'tags = ["indoor", "all ages"]  # shown as links\n'
            f"tickets = {{ price = {n * 1.5}, seats = {20 + issue % 30} }}\n"
        )
    return "\n".join(parts)


def render(data):
    items = []
    for event in data["event"]:
        when = datetime.datetime.strptime(event["when"], "%d %b %Y, %H:%M")
        ticket = uuid.uuid5(uuid.NAMESPACE_URL, event["title"] + when.isoformat())
        query = urlencode({"id": ticket, "tag": event["tags"]}, doseq=True)
        link = urljoin(SITE, f"../book/{quote(event['title'])}?{query}")
        items.append(
            f'<li class="event"><a href="{html.escape(link)}">{html.escape(event["title"])}</a>'
            f" on <b>{calendar.day_name[when.weekday()]}</b></li>"
        )
    month = calendar.HTMLCalendar().formatmonth(data["issue"]["year"], data["issue"]["month"])
    return "<html><body><ul>\n" + "\n".join(items) + f"\n</ul>{month}</body></html>"


def compose(data):
    issue = data["issue"]
    message = EmailMessage()
    message["From"] = f"{issue['editor']} <editor@club.example>"
    message["To"] = "Members <members@club.example>, archive@club.example"
    message["Subject"] = f"What's on in {calendar.month_name[issue['month']]} {issue['year']}"
    message.set_content(pprint.pformat(data["event"], width=70))
    message.add_alternative(render(data), subtype="html")
    message.set_boundary(f"issue-{issue['number']}")
    return message.as_bytes()


class Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.links = []
        self.words = 0

    def handle_starttag(self, tag, attrs):
        if tag == "a":
            self.links.append(dict(attrs)["href"])

    def handle_data(self, data):
        self.words += len(data.split())


def read(raw):
    message = email.message_from_bytes(raw, policy=email.policy.default)
    reader = Reader()
    reader.feed(message.get_body(("html",)).get_content())
    reader.close()
    sender = message["From"].addresses[0].display_name
    log.info("%s from %a has %d links", message["Subject"], sender, len(reader.links))
    return reader


def main():
    digest = hashlib.sha1()
    words = 0
    for issue in range(360):
        reader = read(compose(tomllib.loads(listing(issue))))
        words += reader.words
        for link in reader.links:
            digest.update(link.encode())
    entries = journal.getvalue().splitlines()
    print(entries[0], entries[-1], sep="\n")
    print(reader.links[0])
    print(f"{len(entries)} issues, {words} words, links {digest.hexdigest()}")


if __name__ == "__main__":
    main()
