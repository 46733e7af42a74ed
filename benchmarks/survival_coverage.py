"""The frequentist coverage of the survival route's 95% intervals, in simulated trials and cohorts.

python -m benchmarks.survival_coverage [trials | cohorts] [--replicates N] [--seed N]
"""

import argparse
from collections import defaultdict
from functools import cache

import numpy as np
from scipy import integrate, stats

from benchmarks.timing import print_table
from tests.support.survival import ONE_CAUSE, TWO_CAUSES, fit_survival

# Each trial design has the lifetime distributions of two arms, and whether subjects enter late.
TRIAL_DESIGNS = {
    "exponential": (stats.expon(scale=1), stats.expon(scale=1.4), False),
    "crossing Weibulls": (stats.weibull_min(0.8), stats.weibull_min(1.8, scale=1.2), False),
    "log-normal, late entry": (stats.lognorm(0.9, scale=0.8), stats.lognorm(0.9), True),
    "gamma, log-logistic": (stats.gamma(2.5, scale=0.5), stats.fisk(2), False),
}
ARM_SIZES = (15, 50, 500)
CENSORING_RANGE = (0.5, 4)
TRIAL_TIMES, POINTWISE_INDICES, TRIAL_HORIZON = np.linspace(0.05, 2, 40), [9, 19, 29], 1.5

COHORT_DESIGNS = {"one cause": ONE_CAUSE, "two causes": TWO_CAUSES}
COHORT_SIZES = (100, 400, 2000)
COHORT_DAYS, COHORT_HORIZON = [40, 80, 140], 140
TERMS = ("group=treated", "age", "stage=II", "stage=III")
PROFILE, PROFILE_ROW = {"group": "treated", "age": 1.0, "stage": "II"}, [1, 1, 1, 0]
DRAWS = 1000


def check_interval(estimate, truth):
    """Return whether the interval contains `truth`, for each of its entries. A null bound excludes nothing."""
    low, high = (np.ma.masked_invalid(np.ma.asarray(estimate[name], float)) for name in ("low", "high"))
    return np.ravel((low.filled(-np.inf) <= truth) & (truth <= high.filled(np.inf))).tolist()


def simulate_arm(rng, distribution, size, has_late_entry):
    """With late entry, half of the subjects enter in the first unit of time, if they survive until then."""
    lifetime, censoring = distribution.rvs(4 * size, random_state=rng), rng.uniform(*CENSORING_RANGE, 4 * size)
    entry = has_late_entry * np.maximum(rng.uniform(-1, 1, 4 * size), 0)
    exits = np.minimum(lifetime, censoring)
    rows = np.flatnonzero(exits > entry)[:size]
    return {"time": exits[rows], "event": (lifetime <= censoring)[rows].astype(int), "entry": entry[rows]}


def measure_trial_coverage(rng, design, arm_size, replicate_count, draw_count=DRAWS):
    """Return the coverage of each unadjusted quantity in two-arm trials."""
    *distributions, has_late_entry = design
    curves = [distribution.sf(TRIAL_TIMES) for distribution in distributions]
    medians = [distribution.median() for distribution in distributions]
    rmsts = [integrate.quad(distribution.sf, 0, TRIAL_HORIZON)[0] for distribution in distributions]
    covered = defaultdict(list)
    for _ in range(replicate_count):
        arms = [simulate_arm(rng, distribution, arm_size, has_late_entry) for distribution in distributions]
        data = {name: np.concatenate([arm[name] for arm in arms]).tolist() for name in arms[0]}
        data["group"] = np.repeat(["first", "second"], arm_size).tolist()
        options = {"times": TRIAL_TIMES.tolist(), "horizon": TRIAL_HORIZON, "draws": draw_count}
        response = fit_survival(int(rng.integers(2**53)), data=data, **options)
        for group, curve, median, rmst in zip(response["groups"], curves, medians, rmsts, strict=True):
            survival = group["survival"]
            covered["pointwise"] += check_pointwise_intervals(survival, curve)
            band = {"low": survival["band_low"], "high": survival["band_high"]}
            covered["band"].append(all(check_interval(band, curve)))
            covered["median"].append(check_median(group["median"], median))
            if group["restricted_mean"]["estimate"] is not None:
                covered["RMST"] += check_interval(group["restricted_mean"], rmst)
        (comparison,) = response["comparisons"]
        covered["pointwise difference"] += check_pointwise_intervals(comparison["survival"], curves[1] - curves[0])
        covered["median difference"] += check_interval(comparison["median"], medians[1] - medians[0])
        if comparison["restricted_mean"]["estimate"] is not None:
            covered["RMST difference"] += check_interval(comparison["restricted_mean"], rmsts[1] - rmsts[0])
    return {name: float(np.mean(results)) for name, results in covered.items()}


def check_pointwise_intervals(curve, truth):
    """Return whether the interval contains `truth` at each of `POINTWISE_INDICES` where the curve is not null."""
    is_covered, is_null = check_interval(curve, truth), np.ma.getmaskarray(curve["estimate"])
    return [is_covered[index] for index in POINTWISE_INDICES if not is_null[index]]


def check_median(estimate, truth):
    """A null lower bound says that the median is past all follow-up."""
    return estimate["low"] is not None and check_interval(estimate, truth)[0]


def compute_truth(design, subjects):
    """Return the curves at `COHORT_DAYS`, the RMST and the median of lifetimes that are rounded up to whole days."""
    survival = np.concatenate([design.compute_curves(subjects, days)[0] for days in np.arange(200).reshape(-1, 20)])
    return design.compute_curves(subjects, COHORT_DAYS), survival[:COHORT_HORIZON].sum(), np.argmax(survival <= 0.5)


@cache
def compute_cohort_truths(design):
    """Return the truth for the control and treated groups, unadjusted and adjusted, and for `PROFILE`."""
    population, entrants = design.population, design.entrants
    unadjusted = [compute_truth(design, population[population[:, 0] == arm]) for arm in (0, 1)]
    adjusted = [
        compute_truth(design, np.column_stack([np.full(len(entrants), arm), entrants[:, 1:]])) for arm in (0, 1)
    ]
    return unadjusted, adjusted, compute_truth(design, np.array([PROFILE_ROW]))


def record_curves(covered, template, result, truth, *, has_scalars=True):
    """Append, for each quantity of a group, profile or comparison, whether its interval contains the truth."""
    curves, rmst, median = truth
    covered[template.format("survival")] += check_interval(result["survival"], curves[0])
    for cause in result["causes"]:
        incidence = curves[1 + int(cause["name"])]
        covered[template.format("cumulative incidence")] += check_interval(cause["cumulative_incidence"], incidence)
    if has_scalars:
        covered[template.format("RMST")] += check_interval(result["restricted_mean"], rmst)
        covered[template.format("median")] += check_interval(result["median"], median)


def measure_cohort_coverage(rng, design, size, replicate_count, draw_count=DRAWS):
    """Return the coverage of hazard ratios, curves and differences in confounded cohorts with ties and late entry."""
    unadjusted, adjusted, profile = compute_cohort_truths(design)
    differences = [
        [treated - control for control, treated in zip(*truths, strict=True)] for truths in (unadjusted, adjusted)
    ]
    options = {"times": COHORT_DAYS, "horizon": COHORT_HORIZON, "reference_group": "control", "draws": draw_count}
    covered = defaultdict(list)
    for _ in range(replicate_count):
        data, seed = design.sample_cohort(rng, size)[1], int(rng.integers(2**53))
        response = fit_survival(seed, data=data, profiles=[PROFILE], reference_levels={"stage": "I"}, **options)
        for coefficient in response["regression"]["coefficients"]:
            truth = design.coefficients[int(coefficient.get("cause", 0))][TERMS.index(coefficient["name"])]
            covered["hazard ratio"] += check_interval(coefficient["hazard_ratio"], np.exp(truth))
        for group in response["groups"]:
            arm = int(group["name"] == "treated")
            record_curves(covered, "adjusted {}", group["adjusted"], adjusted[arm])
            record_curves(covered, "unadjusted {}", group, unadjusted[arm], has_scalars=False)
        record_curves(covered, "adjusted {} difference", response["comparisons"][0], differences[1])
        record_curves(covered, "profile {}", response["profiles"][0], profile)
        (comparison,) = fit_survival(seed, data=data | {"covariates": None}, **options)["comparisons"]
        record_curves(covered, "unadjusted {} difference", comparison, differences[0], has_scalars=False)
    return {name: float(np.mean(results)) for name, results in covered.items()}


def print_trial_coverage(rng, replicate_count):
    results = {
        (name, size): measure_trial_coverage(rng, design, size, replicate_count)
        for name, design in TRIAL_DESIGNS.items()
        for size in ARM_SIZES
    }
    quantities = sorted(next(iter(results.values())))
    rows = ([*key, *(f"{100 * result[name]:.1f}" for name in quantities)] for key, result in results.items())
    print_table(f"Coverage in {replicate_count:,} trials each", ["lifetimes", "per arm", *quantities], rows)


def print_cohort_coverage(rng, replicate_count):
    results = {
        f"{name}, {size:,}": measure_cohort_coverage(rng, design, size, replicate_count)
        for name, design in COHORT_DESIGNS.items()
        for size in COHORT_SIZES
    }
    quantities = sorted({name for result in results.values() for name in result})
    rows = (
        [name, *(f"{100 * result[name]:.1f}" if name in result else "" for result in results.values())]
        for name in quantities
    )
    print_table(f"Coverage in {replicate_count:,} cohorts each", ["interval", *results], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["trials", "cohorts"])
    parser.add_argument("--replicates", type=int, default=500)
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    print_coverage = print_trial_coverage if arguments.study == "trials" else print_cohort_coverage
    print_coverage(np.random.default_rng(arguments.seed), arguments.replicates)


if __name__ == "__main__":
    main()
