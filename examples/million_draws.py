"""Read the masses of a million draws into a data frame."""

import os

from levy_client import Client

process = {"kind": "beta", "mass": 2, "concentration": 1}
with Client(os.environ.get("LEVY_URL")) as levy:
    draws = levy.sample(process=process, truncation={"method": "complete"}, draws=10**6, regions=[{"high": 0.25}])

print(f"{len(draws):,} draws from seed {draws.seed}")
print(draws.to_frame().set_index("draw").describe().round(3))
