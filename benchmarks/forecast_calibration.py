"""Coverage probabilities of every interval of /v1/forecast, on simulated communities.

    python -m benchmarks.forecast_calibration [--trials 100] [--seed 2] [--level 0.95] [--known-pool]

A design is an abundance distribution and an expected sample coverage. Its trials rotate through the sampling schemes,
each with a new community.
"""

import argparse
from itertools import cycle, islice, product

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from app.core.arrays import Floats
from app.engine.models.species.forecast import ForecastOptions, compute_forecast
from app.engine.summaries.estimate import Estimate
from benchmarks.communities import ABUNDANCE_DISTRIBUTIONS, SAMPLING_SCHEMES, Design, make_design

COVERAGES = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 0.999)
_SIZE_MULTIPLE = 3
_FREQUENCIES = (1, 2, 5)


def simulate_effort(rng: np.random.Generator, unseen_weights: Floats, max_unseen_mass: float) -> int:
    """Return the number of further units after which the unseen features' total weight is first ≤ the maximum."""
    if unseen_weights.sum() <= max_unseen_mass:
        return 0
    discovery_times = rng.geometric(np.maximum(unseen_weights, 1e-18))
    order = np.argsort(discovery_times)
    remaining_masses = unseen_weights.sum() - unseen_weights[order].cumsum()
    return int(discovery_times[order][np.argmax(remaining_masses <= max_unseen_mass)])


def run_trial(rng: np.random.Generator, design: Design, level: float, *, is_pool_known: bool) -> dict[str, float]:
    """Forecast one sample, continue the sampling, and return whether each interval contains the outcome.

    The horizon is three times the sample size. The target coverage has a half or a tenth of the expected deficit.
    The result is empty if the sample cannot be forecast.
    """
    sample, frequencies = design.simulate(rng, design.sample_size)
    if sample.find_identifiability_error():
        return {}
    additional_size = _SIZE_MULTIPLE * design.sample_size
    target_deficit = (1 - design.compute_expected_coverage(design.sample_size)) / rng.choice([2, 10])
    options = ForecastOptions(
        np.array([additional_size]),
        level,
        np.array(_FREQUENCIES),
        1 - target_deficit,
        pool_size=design.rates.size if is_pool_known else None,
    )
    forecast = compute_forecast(sample, options)
    assert forecast.spectrum is not None
    assert forecast.effort is not None
    assert forecast.richness.chao is not None

    weights, richness = design.probabilities, design.rates.size
    unseen_weights = weights[frequencies == 0]
    future_frequencies = design.simulate(rng, additional_size)[1][frequencies == 0]
    outcomes = {
        "new_features": (forecast.new_features.quantiles, np.count_nonzero(future_frequencies)),
        "coverage": (forecast.current_coverage, 1 - unseen_weights.sum() / weights.sum()),
        "later coverage": (forecast.coverage, 1 - unseen_weights[future_frequencies == 0].sum() / weights.sum()),
        "effort": (forecast.effort, simulate_effort(rng, unseen_weights, target_deficit * weights.sum())),
        "richness": (forecast.richness.total, richness),
    }
    for index, frequency in enumerate(_FREQUENCIES):
        quantiles = Estimate(*(values[0, index] for values in forecast.spectrum.quantiles))
        outcomes[f"seen_times {frequency}"] = quantiles, np.count_nonzero(future_frequencies == frequency)
    is_covered = {
        name: float(np.all((low <= truth) & (truth <= high))) for name, ((_, low, high), truth) in outcomes.items()
    }
    return is_covered | {
        "richness bounded": float(np.isfinite(forecast.richness.total.high)),
        "richness error": abs(np.log(forecast.richness.total.estimate / richness)),
        "Chao's error": abs(np.log(forecast.richness.chao / richness)),
    }


def run_design(
    rng: np.random.Generator,
    distribution: str,
    coverage: float,
    trial_count: int,
    level: float = 0.95,
    *,
    is_pool_known: bool = False,
) -> pd.DataFrame:
    """Return one row for each trial. Communities that cannot have so low a coverage are skipped."""
    rows = []
    for scheme in islice(cycle(SAMPLING_SCHEMES), trial_count):
        design = make_design(rng, distribution, coverage, scheme)
        if design and (scores := run_trial(rng, design, level, is_pool_known=is_pool_known)):
            rows.append({"distribution": distribution, "sample coverage": coverage, "scheme": scheme} | scores)
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=100, help="for each design")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--level", type=float, default=0.95)
    parser.add_argument("--known-pool", action="store_true", help="give the true richness as pool_size")
    parser.add_argument("--output", help="a CSV file for the scores of every trial")
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    tables = [
        run_design(rng, distribution, coverage, arguments.trials, arguments.level, is_pool_known=arguments.known_pool)
        for distribution, coverage in product(ABUNDANCE_DISTRIBUTIONS, COVERAGES)
    ]
    # A design is reported if most of its communities can have its coverage.
    results = pd.concat([table for table in tables if len(table) > arguments.trials / 2])
    if arguments.output:
        results.to_csv(arguments.output, index=False)
    designs = results.groupby(["distribution", "sample coverage"], sort=False).mean(numeric_only=True)
    print(designs.round(2).to_string(), end="\n\n")
    print(results.groupby("scheme").mean(numeric_only=True).drop(columns="sample coverage").round(3).to_string())
    print(f"\nOver {len(designs)} designs and {len(results)} trials:")
    print(designs.agg(["mean", "min"]).round(3).to_string())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
