"""Fits the wear of brake pads to a fleet's simulated inspections, and lists the pads by remaining life."""

import json
import os
from pathlib import Path

import httpx

client = httpx.Client(base_url=os.environ.get("LEVY_URL", "http://127.0.0.1:8000"), timeout=60)
# Readings are millimetres of pad, and times are thousands of kilometres. A pad fails at 3 mm.
table = Path(__file__).with_name("brake_pads.csv").read_bytes()
request = {"limit": 3, "times": [20, 40, 60]}
wear = client.post("/v1/wear", files={"file": table}, data={"request": json.dumps(request)}).raise_for_status().json()

print("A new pad lasts {estimate:.0f},000 km (95% interval {low:.0f} to {high:.0f}).".format(**wear["life"]))
print("One pad in ten fails by {estimate:.0f},000 km ({low:.0f} to {high:.0f}).".format(**wear["life_quantiles"][0]))
for unit in sorted(wear["units"], key=lambda unit: unit["remaining_life"]["low"]):
    remaining = "{estimate:.0f},000 km left ({low:.0f} to {high:.0f})".format(**unit["remaining_life"])
    print(f"{unit['unit']:>6}: {unit['last_reading']} mm, {'replace now' if unit['failed'] else remaining}")

# The fitted process is a typical pad's wear, from which the service samples sampling_options.
sampling_options = {"truncation": {"method": "complete"}, "include": [], "draws": 3, "seed": 1}
request = {"process": wear["process"], "times": wear["times"]} | sampling_options
for draw in client.post("/v1/sample", json=request).raise_for_status().json()["draws"]:
    print("A simulated pad:", ", ".join(f"{wear['start'] - mass:.1f} mm" for mass in draw["cumulative_mass"]))
