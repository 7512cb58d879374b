"""Join a wind farm's alarm log with its asset register and report the downtime."""

import csv
import io
import random
from collections import Counter, defaultdict

EVENTS = 220000
SITES = ["Gorse Hill", "Long Moor", "Kettle Bank, East", "Kettle Bank, West", "Crow Ness"]
MODELS = {"K-90": 2000, "K-112": 3300, "M-140": 4800}
FAULTS = [
    ("PITCH", "Blade angle differs from demand"),
    ("YAW", "Cable twist limit reached"),
    ("GEAR", "Oil temperature above limit"),
    ("GRID", "Voltage dip on export cable"),
    ("ICE", "Ice suspected on blade"),
]


def make_register(rng):
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["Turbine", "Site", "Model", "Rated kW"])
    for number in range(1, 121):
        model = rng.choice(list(MODELS))
        writer.writerow([f"wt{number:03d}", f" {rng.choice(SITES)} ", model, f"{MODELS[model]:,}"])
    return out.getvalue()


def make_log(rng):
    lines = []
    active = set()
    clock = 0
    for _ in range(EVENTS):
        clock += rng.randint(1, 40)
        day, rest = divmod(clock, 86400)
        stamp = f"d{day + 1:02d} {rest // 3600:02d}:{rest // 60 % 60:02d}:{rest % 60:02d}"
        turbine = rng.randint(1, 120)
        code, message = rng.choice(FAULTS)
        verb = "cleared" if (turbine, code) in active else "raised"
        active ^= {(turbine, code)}
        line = f"{stamp} | WT{turbine:03d} | {verb} {code} | wind={rng.uniform(0, 24):.1f}"
        line += f" rpm={rng.randint(0, 16)} | {message}."
        if rng.random() < 0.01:
            line = line[:25] if rng.random() < 0.5 else f"# link restarted at {stamp}"
        lines.append(line)
    return "\n".join(lines)


def read_register(text):
    return {
        row["Turbine"].upper(): {
            "site": row["Site"].strip(),
            "model": row["Model"],
            "kw": int(row["Rated kW"].replace(",", "")),
        }
        for row in csv.DictReader(io.StringIO(text))
    }


def parse_line(line):
    stamp, turbine, event, readings, message = (part.strip() for part in line.split("|"))
    day, time = stamp.removeprefix("d").split()
    hours, minutes, seconds = map(int, time.split(":"))
    verb, _, code = event.partition(" ")
    record = {
        "at": ((int(day) * 24 + hours) * 60 + minutes) * 60 + seconds,
        "turbine": turbine,
        "verb": verb,
        "code": code.lower(),
        "message": message.rstrip(".").lower(),
    }
    for pair in readings.split():
        name, value = pair.split("=")
        record[name] = float(value)
    return record


def main():
    rng = random.Random(52)
    register = read_register(make_register(rng))
    skipped, words, lost = Counter(), Counter(), Counter()
    durations = defaultdict(list)
    by_model = defaultdict(Counter)
    open_alarms = {}
    for line in make_log(rng).splitlines():
        if line.startswith("#"):
            skipped["comment"] += 1
            continue
        try:
            record = parse_line(line)
        except ValueError:
            skipped["truncated"] += 1
            continue
        asset = register[record["turbine"]]
        key = (record["turbine"], record["code"])
        if record["verb"] == "raised":
            open_alarms[key] = record
            by_model[asset["model"]][record["code"]] += 1
            words.update(word for word in record["message"].split() if len(word) > 4)
        elif raised := open_alarms.pop(key, None):
            seconds = record["at"] - raised["at"]
            durations[record["code"]].append((record["turbine"], seconds))
            lost[asset["site"]] += asset["kw"] * min(raised["wind"] / 13, 1) ** 3 * seconds / 3.6e9
        else:
            skipped["unmatched"] += 1

    for site, energy in sorted(lost.items(), key=lambda item: (-item[1], item[0])):
        print(f"{site:<20}{energy:>8.2f} GWh at risk")
    for code, spells in sorted(durations.items()):
        ranked = sorted(spells, key=lambda spell: spell[1])
        print(f"{code.title():<6} median {ranked[len(ranked) // 2][1]} s, worst {ranked[-1][0]}")
    print({model: counts.most_common(1)[0] for model, counts in sorted(by_model.items())})
    print(words.most_common(3), dict(skipped))


if __name__ == "__main__":
    main()
