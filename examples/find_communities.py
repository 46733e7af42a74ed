"""Finds the communities that are mixed in a simulated table of species counts, without being told how many."""

import os

import numpy as np
import pandas as pd

from levy_client import Client

rng = np.random.default_rng(1)
communities = rng.dirichlet(np.full(40, 0.2), size=4)
mixtures = rng.dirichlet(np.full(4, 0.4), size=120)
table = pd.DataFrame(rng.poisson(300 * mixtures @ communities)).add_prefix("species_")

with Client(os.environ.get("LEVY_URL")) as levy:
    fit = levy.factorization(data=table, seed=1)

print(f"{fit['factor_count']} communities were found, and {len(communities)} were simulated.")
for factor, (_, loadings) in zip(fit["factors"], fit["loadings"].iterrows(), strict=True):
    print(
        f"{factor['share']:.0%} of individuals, in {factor['usage']:.0%} of plots, "
        f"stability {factor['stability']:.2f}: mostly {', '.join(loadings.nlargest(3).index)}"
    )
