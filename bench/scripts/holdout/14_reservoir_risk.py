"""Estimate how often a reservoir runs short or floods, for several heights of its dam."""

import math
import random

TRIALS = 400
YEARS = 25
CAPACITIES = [220, 300, 380, 460]
MONTHLY_DEMAND = 31.0


def season(month, peak):
    return math.cos(math.tau * (month - peak) / 12)


def poisson(rng, mean):
    threshold = math.exp(-mean)
    count, product = 0, rng.random()
    while product > threshold:
        count += 1
        product *= rng.random()
    return count


class Catchment:
    """Storms fall on soil that soaks up less the wetter it already is."""

    def __init__(self, rng):
        self.rng = rng
        self.climate = 0.0
        self.soil = 0.5

    def inflow(self, month):
        self.climate = 0.92 * self.climate + self.rng.gauss(0, 0.11)
        storms = poisson(self.rng, (3.2 + 1.8 * season(month, 0)) * math.exp(self.climate))
        runoff = 4 * self.soil
        for _ in range(storms):
            rain = self.rng.lognormvariate(2.4, 0.6)
            runoff += rain * self.soil**0.7
            self.soil += (1 - self.soil) * math.tanh(rain / 60)
        self.soil *= 0.8 - 0.1 * season(month, 6)
        return runoff


def simulate(rng, capacity):
    catchment = Catchment(rng)
    level = lowest = 0.8 * capacity
    rationed = floods = 0
    for step in range(YEARS * 12):
        month = step % 12
        demand = MONTHLY_DEMAND * (1 + 0.2 * season(month, 6)) * rng.uniform(0.93, 1.07)
        if level < 60:
            demand *= 0.75
            rationed += 1
        evaporation = 0.1 * math.sqrt(level) * (1 + season(month, 6))
        level = max(0.0, level + catchment.inflow(month) - demand - evaporation)
        if level > capacity:
            floods += level - capacity > 60
            level = capacity
        lowest = min(lowest, level)
    return rationed, floods, lowest


def wilson(successes, trials, z=1.96):
    share = successes / trials
    centre = share + z * z / (2 * trials)
    spread = z * math.sqrt(share * (1 - share) / trials + z * z / (4 * trials * trials))
    scale = 1 + z * z / trials
    return (centre - spread) / scale, (centre + spread) / scale


def bootstrap(rng, values, rounds=200):
    means = sorted(
        math.fsum(rng.choices(values, k=len(values))) / len(values) for _ in range(rounds)
    )
    return means[rounds // 20], means[-rounds // 20]


def lifetime_cost(rng, capacity, rationed, floods):
    building = rng.triangular(0.9, 1.6, 1.0) * 0.02 * capacity**1.4
    damage = sum(rng.paretovariate(2.5) for _ in range(floods))
    return building + 0.9 * rationed + 2 * damage


def main():
    rng = random.Random(1976)
    costs = {}
    for capacity in CAPACITIES:
        outcomes = [simulate(rng, capacity) for _ in range(TRIALS)]
        emptied = sum(lowest == 0 for _, _, lowest in outcomes)
        low, high = wilson(emptied, TRIALS)
        bills = [lifetime_cost(rng, capacity, short, floods) for short, floods, _ in outcomes]
        cheap, dear = bootstrap(rng, bills)
        costs[capacity] = math.fsum(bills) / TRIALS
        print(
            f"capacity {capacity}: runs dry in {low:.0%} to {high:.0%} of futures, "
            f"costs {cheap:.1f} to {dear:.1f}"
        )
    print("cheapest capacity:", min(costs, key=costs.get))


if __name__ == "__main__":
    main()
