"""Forecasts the species that more plots will add, from a table with a row for each plot."""

import os
from pathlib import Path

from levy_client import Client

with Client(os.environ.get("LEVY_URL")) as levy:
    tally = levy.tally(file=Path(__file__).with_name("plots.csv"), layout="observations_in_rows")
    plots = levy.forecast(**tally, more=[10, 30, 90], target_coverage=0.98)
    plants = levy.forecast(**tally, unit="individuals", more=1000)

print(f"{plots['sample_size']} plots show {plots['seen']} species, or {plots['coverage']:.1%} of the next plot's.")
for step in plots["forecast"]:
    print("{more} more plots: {new_features:.1f} new species (95% interval {low} to {high}).".format(**step))
print("A coverage of 98% takes about {estimate} more plots ({low} to {high}).".format(**plots["effort"]))
print("{more} more plants at random: {new_features:.1f} new species ({low} to {high}).".format(**plants["forecast"][0]))
