"""Will the savings last? Simulate markets and lifetimes, and price a hedge against a crash."""

import math
import random

TRIALS = 3200
START_AGE = 65
SAVINGS = 750_000.0
STOCK_RETURN, STOCK_VOLATILITY = 0.065, 0.17
BOND_RETURN, BOND_VOLATILITY = 0.025, 0.06
CORRELATION = 0.2


def age_at_death():
    """Gompertz mortality, drawn by inversion."""
    mode, spread = 88.0, 9.5
    hazard = random.expovariate(1.0)
    return START_AGE + spread * math.log(1 + hazard * math.exp((mode - START_AGE) / spread))


def quarterly_growth(mean, volatility, shock):
    return math.exp((mean - volatility**2 / 2) / 4 + volatility * shock / 2)


def market_quarter():
    a = random.gauss(0, 1)
    b = CORRELATION * a + math.sqrt(1 - CORRELATION**2) * random.gauss(0, 1)
    stocks = quarterly_growth(STOCK_RETURN, STOCK_VOLATILITY, a)
    if random.random() < 0.005:
        stocks *= random.uniform(0.6, 0.85)
    return stocks, quarterly_growth(BOND_RETURN, BOND_VOLATILITY, b)


def one_life(stock_share, yearly_spending):
    """Returns what is left at the end, and the deepest fall on the way."""
    balance = peak = SAVINGS
    spending = yearly_spending / 4
    drawdown = 0.0
    for _ in range(math.ceil((age_at_death() - START_AGE) * 4)):
        stocks, bonds = market_quarter()
        balance *= stock_share * stocks + (1 - stock_share) * bonds
        spending *= 1 + random.triangular(0.0, 0.012, 0.004)
        balance -= spending
        if random.random() < 0.01:
            balance -= random.lognormvariate(9.5, 0.7)
        if balance <= 0:
            return 0.0, 1.0
        peak = max(peak, balance)
        drawdown = max(drawdown, 1 - balance / peak)
    return balance, drawdown


def percentile(ordered, share):
    position = share * (len(ordered) - 1)
    low = math.floor(position)
    high = min(low + 1, len(ordered) - 1)
    return ordered[low] + (ordered[high] - ordered[low]) * (position - low)


def mean_and_error(values):
    mean = math.fsum(values) / len(values)
    variance = math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)
    return mean, math.sqrt(variance / len(values))


def normal_cdf(x):
    return 0.5 * (1 + math.erf(x / math.sqrt(2)))


def black_scholes_put(strike, rate, volatility):
    d1 = (math.log(1 / strike) + rate + volatility**2 / 2) / volatility
    return strike * math.exp(-rate) * normal_cdf(volatility - d1) - normal_cdf(-d1)


def simulated_puts(strike, rate, volatility, paths, steps=52):
    dt = 1 / steps
    plain, lookback = [], []
    for _ in range(paths):
        price = lowest = 1.0
        for _ in range(steps):
            shock = random.gauss(0, 1)
            price *= math.exp((rate - volatility**2 / 2) * dt + volatility * math.sqrt(dt) * shock)
            if price < lowest:
                lowest = price
        plain.append(math.exp(-rate) * max(strike - price, 0.0))
        lookback.append(math.exp(-rate) * max(strike - lowest, 0.0))
    return mean_and_error(plain), mean_and_error(lookback)


def main():
    random.seed(1965)
    print("stocks  spending  ruined  median left  typical fall")
    for stock_share in (0.3, 0.8):
        for spending in (26_000, 36_000):
            lives = [one_life(stock_share, spending) for _ in range(TRIALS)]
            left = sorted(balance for balance, _ in lives)
            fall, _ = mean_and_error([drawdown for _, drawdown in lives])
            print(
                f"{stock_share:6.0%}{spending:10,}{left.count(0.0) / TRIALS:8.1%}"
                f"{percentile(left, 0.5):13,.0f}{fall:14.1%}"
            )

    plain, lookback = simulated_puts(0.9, BOND_RETURN, STOCK_VOLATILITY, paths=12_000)
    exact = black_scholes_put(0.9, BOND_RETURN, STOCK_VOLATILITY)
    print(f"put: {plain[0]:.5f} +- {plain[1]:.5f} (formula: {exact:.5f})")
    print(f"lookback put: {lookback[0]:.5f} +- {lookback[1]:.5f}")


if __name__ == "__main__":
    main()
