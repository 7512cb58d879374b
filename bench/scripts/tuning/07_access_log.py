"""The daily report on a web server's access log."""

import random
from collections import Counter, defaultdict

LINES = 240_000
PAGES = ["/", "/login", "/search", "/cart", "/api/items/{}", "/api/users/{}/orders", "/img/{}.png"]
AGENTS = [
    "Mozilla/5.0 (Windows NT 10.0) Chrome/120.0 Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64) Firefox/121.0",
    "Mozilla/5.0 (iPhone) Version/17.2 Mobile Safari/604.1",
    "ExampleBot/2.1",
    "curl/8.4.0",
]
TERMS = ["red+shoes", "Laptop", "usb+c+cable", "coffee", "Desk+Lamp", "tent"]
STATUSES = [200] * 16 + [301, 304, 404, 500]


def sample_log(count):
    rng = random.Random(1)
    lines = []
    for i in range(count):
        second = i * 86400 // count
        clock = f"{second // 3600:02d}:{second // 60 % 60:02d}:{second % 60:02d}"
        visitor = int(rng.random() ** 2 * 3000)
        path = rng.choice(PAGES).format(int(rng.random() * 900))
        if path == "/search":
            path += f"?q={rng.choice(TERMS)}&page={i % 4 + 1}"
        method = "POST" if path in ("/login", "/cart") else "GET"
        line = (
            f'10.0.{visitor // 250}.{visitor % 250} - - [12/Mar/2024:{clock} +0000] "{method} '
            f'{path} HTTP/1.1" {rng.choice(STATUSES)} {int(rng.random() * 40000)} '
            f'"{AGENTS[visitor % 5]}" {rng.random() ** 3:.3f}'
        )
        lines.append(line[:40] if i % 997 == 0 else line)
    return lines


def parse(line):
    head, request, outcome, agent, duration = line.split('"')
    method, url, _ = request.split()
    status, size = outcome.split()
    path, _, query = url.partition("?")
    hour, minute, second = head[head.index(":") + 1 :].split(" ")[0].split(":")
    return {
        "ip": head.split(" ", 1)[0],
        "time": int(hour) * 3600 + int(minute) * 60 + int(second),
        "method": method,
        "path": path,
        "query": dict(pair.split("=") for pair in query.split("&")) if query else {},
        "status": int(status),
        "size": int(size),
        "agent": agent,
        "duration": float(duration.strip()),
    }


def route(path):
    if path.endswith((".png", ".jpg")):
        return "(images)"
    return "/".join(":id" if part.isdigit() else part for part in path.split("/"))


def browser(agent):
    agent = agent.lower()
    if "bot" in agent or agent.startswith("curl"):
        return "robot"
    for name in ("firefox", "chrome", "safari"):
        if name in agent:
            return name.title()
    return "other"


def count_visits(times, gap=1800):
    return 1 + sum(1 for i in range(1, len(times)) if times[i] - times[i - 1] > gap)


def main():
    statuses, browsers, searches = Counter(), Counter(), Counter()
    durations, times = defaultdict(list), defaultdict(list)
    traffic = defaultdict(int)
    errors_by_hour = defaultdict(Counter)
    skipped = 0

    for line in sample_log(LINES):
        try:
            entry = parse(line)
        except ValueError:
            skipped += 1
            continue
        name = f"{entry['method']} {route(entry['path'])}"
        statuses[f"{entry['status'] // 100}xx"] += 1
        browsers[browser(entry["agent"])] += 1
        durations[name].append(entry["duration"])
        times[entry["ip"]].append(entry["time"])
        traffic[entry["ip"]] += entry["size"]
        if "q" in entry["query"]:
            searches[entry["query"]["q"].replace("+", " ").lower()] += 1
        if entry["status"] >= 500:
            errors_by_hour[entry["time"] // 3600][name] += 1

    print(f"{statuses.total():,} requests, {skipped} damaged lines")
    print("Status:", ", ".join(f"{kind} {n}" for kind, n in sorted(statuses.items())))
    print("Browsers:", browsers.most_common())
    print("Searches:", searches.most_common(3))
    for name, values in sorted(durations.items(), key=lambda item: -len(item[1])):
        values.sort()
        median, p99 = values[len(values) // 2], values[len(values) * 99 // 100]
        print(f"{name:<28}{len(values):>7}  median {median:.3f}  p99 {p99:.3f}")
    for ip in sorted(traffic, key=lambda ip: (-traffic[ip], ip))[:5]:
        print(f"{ip:<14}{traffic[ip] / 1e6:8.2f} MB in {count_visits(times[ip])} visits")
    print("Visits:", sum(count_visits(seen) for seen in times.values()))
    hour, errors = max(errors_by_hour.items(), key=lambda item: item[1].total())
    print(f"Most errors at {hour:02d}:00:", errors.most_common(2))


if __name__ == "__main__":
    main()
