"""Reconcile a bike-share scheme's dock log with its fleet list and report on the trips."""

import csv
import io
import random
from collections import Counter, defaultdict

TRIPS = 125000
PLACES = ["Mill", "Quay", "Orchard", "Castle", "Foundry", "Meadow", "Canal", "Market"]
STATIONS = [f"{place} {kind}" for place in PLACES for kind in ("Road", "Gate", "Square", "Park")]
FAULTS = ["flat tyre", "loose saddle", "brake rubs", "bell missing", "chain off"]


def fleet_csv(rng):
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["Bike ID", "Model", "Rate"])
    for number in range(900):
        model, rate = rng.choice([("city, 3-speed", 4), ("electric", 11), ("cargo, long", 15)])
        writer.writerow([f" b{number:04d}", rng.choice([model, model.upper()]), f"0.{rate:02d}"])
    return out.getvalue()


def stamp(minute):
    day, rest = divmod(minute, 1440)
    return f"D{day:03d} {rest // 60:02d}:{rest % 60:02d}"


def dock_log(rng):
    lines = []
    free_at = [0] * 900
    for _ in range(TRIPS):
        bike = rng.randrange(900)
        begin = free_at[bike] + rng.randint(5, 1500)
        free_at[bike] = end = begin + 2 + int(rng.expovariate(1 / 17))
        origin, destination = rng.choices(STATIONS, k=2)
        plan = rng.choice(["annual", "annual", "day", "single"])
        lines.append(f"{stamp(begin)} | UNLOCK | bike=B{bike:04d}; at={origin}; plan={plan}")
        line = f"{stamp(end)} | LOCK | bike=B{bike:04d}; at={destination.lower()}"
        if rng.random() < 0.04:
            line += f'; fault="{rng.choice(FAULTS)}"'
        lines.append(line[:15] if rng.random() < 0.005 else line)
    return "\n".join(sorted(lines))


def read_fleet(text):
    return {
        row["Bike ID"].strip().upper(): (row["Model"].lower(), int(row["Rate"].replace(".", "")))
        for row in csv.DictReader(io.StringIO(text))
    }


def parse(line):
    when, action, details = (part.strip() for part in line.split("|"))
    day, clock = when.removeprefix("D").split()
    hours, minutes = clock.split(":")
    event = {"minute": int(day) * 1440 + int(hours) * 60 + int(minutes), "action": action}
    for item in details.split(";"):
        key, _, value = item.strip().partition("=")
        event[key] = value.strip('"')
    event["at"] = event["at"].title()
    return event


def match_trips(log, fleet, problems):
    on_the_road = {}
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["model", "plan", "from", "to", "minutes", "fare"])
    for line in log.splitlines():
        try:
            event = parse(line)
        except ValueError:
            problems["unreadable line"] += 1
            continue
        bike = event["bike"]
        if event["action"] == "UNLOCK":
            if bike in on_the_road:
                problems["never returned"] += 1
            on_the_road[bike] = event
        elif began := on_the_road.pop(bike, None):
            model, rate = fleet[bike]
            minutes = event["minute"] - began["minute"]
            charged = max(0, minutes - 30) if began["plan"] == "annual" else minutes
            fare = f"{charged * rate / 100:.2f}"
            writer.writerow([model, began["plan"], began["at"], event["at"], minutes, fare])
            if "fault" in event:
                problems[event["fault"]] += 1
    return out.getvalue()


def report(trips):
    routes, balance = Counter(), Counter()
    durations = defaultdict(list)
    takings = defaultdict(float)
    for trip in csv.DictReader(io.StringIO(trips)):
        routes[f"{trip['from']} -> {trip['to']}"] += 1
        balance[trip["from"]] -= 1
        balance[trip["to"]] += 1
        durations[trip["model"].split(",")[0]].append(int(trip["minutes"]))
        takings[trip["plan"]] += float(trip["fare"])
    for route, count in sorted(routes.items(), key=lambda item: (-item[1], item[0]))[:3]:
        print(f"{route:<36}{count:>5}")
    for model, values in sorted(durations.items(), key=lambda item: len(item[1])):
        print(f"{model.capitalize():<10} median {sorted(values)[len(values) // 2]} min")
    print(", ".join(f"{plan} {takings[plan]:,.2f}" for plan in sorted(takings, key=takings.get)))
    print("needs bikes:", ", ".join(sorted(balance, key=lambda name: (balance[name], name))[:3]))


def main():
    rng = random.Random(26)
    problems = Counter()
    fleet = read_fleet(fleet_csv(rng))
    report(match_trips(dock_log(rng), fleet, problems))
    print("; ".join(f"{name}: {count}" for name, count in problems.most_common(4)))


if __name__ == "__main__":
    main()
