"""Maps one species and the expected number of new species, from a simulated table of plots with coordinates."""

import os
from itertools import batched
from pathlib import Path

from levy_client import Client

SHADES = " .:-=+*#%@"
EASTINGS = range(0, 1201, 25)
NORTHINGS = range(800, -1, -50)


def print_map(title: str, values: list[float]) -> None:
    maximum = max(values)
    print(f"\n{title}, from 0 (blank) to {maximum:.2f} (@)")
    cells = [SHADES[round(value / maximum * (len(SHADES) - 1))] for value in values]
    for row in batched(cells, len(EASTINGS), strict=True):
        print(f"|{''.join(row)}|")


with Client(os.environ.get("LEVY_URL")) as levy:
    result = levy.occurrence(
        file=Path(__file__).with_name("moor.csv"),
        layout="observations_in_rows",
        covariate_column=["east", "north"],
        at=[[east, north] for north in NORTHINGS for east in EASTINGS],
    )

print(f"Position saves {result['gain']:.0%} of the cross-validated log loss.")
sundew_index = result["labels"].index("sundew")
east, north = result["features"][sundew_index]["center"]["estimate"]
print(f"Sundew is centred {east:.0f} m east and {north:.0f} m north.")
print_map("The probability of sundew in a plot", [row[sundew_index] for row in result["probabilities"]])
print_map("Expected new species in a plot", result["new_features"])
