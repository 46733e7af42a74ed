"""Compares the two arms of a simulated trial: their curves, the hazard ratio, and the relapse-free weeks gained."""

import os
from pathlib import Path

from levy_client import Client

columns = {"time_column": "weeks", "event_column": "relapsed", "group_column": "arm"}
with Client(os.environ.get("LEVY_URL")) as levy:
    response = levy.survival(
        file=Path(__file__).with_name("trial.csv"), **columns, times=[13, 26, 39, 52], horizon=52, seed=1
    )


def format_estimate(estimate, unit=" weeks", decimals=1):
    values = (estimate[name] for name in ("estimate", "low", "high"))
    median, low, high = ("not reached" if value is None else f"{value:.{decimals}f}" for value in values)
    return f"{median}{unit} (95% interval {low} to {high})"


for arm in response["groups"]:
    print(f"{arm['name']}: {arm['events']} of {arm['subjects']} relapsed; median {format_estimate(arm['median'])}.")
    curve = arm["survival"]
    rows = zip(response["times"], curve["estimate"], curve["band_low"], curve["band_high"], arm["at_risk"], strict=True)
    for week, survival, low, high, at_risk in rows:
        print(f"  week {week:2.0f}: {survival:.0%} free of relapse (band {low:.0%} to {high:.0%}), {at_risk} at risk")

(comparison,) = response["comparisons"]
(treatment,) = response["regression"]["coefficients"]
gain = comparison["restricted_mean"]
print(f"In the first year, treatment gains {format_estimate(gain)}.")
print(f"The probability of a gain is {gain['probability_above_zero']:.1%}.")
print(f"The medians differ by {format_estimate(comparison['median'])}.")
print(f"The hazard ratio is {format_estimate(treatment['hazard_ratio'], unit='', decimals=2)}.")
print(f"The log-rank p-value is {response['log_rank']['p_value']:.2g}.")
