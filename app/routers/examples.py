"""Processes and data for the OpenAPI examples."""

BETA = {"kind": "beta", "mass": 2, "concentration": 1}
GAMMA = {"kind": "gamma", "mass": 2, "scale": 2, "discount": 0.3}
KERNEL_BETA = {
    "kind": "kernel_beta",
    "mass": 2,
    "concentration": 1,
    "covariates": [0, 0.5, 1],
    "kernel": {"kind": "exponential", "centers": {"kind": "uniform", "low": 0, "high": 1}, "decay": 4},
}
VARYING = BETA | {
    "concentration": {"kind": "step", "edges": [0.5], "values": [1, 8]},
    "fixed_atoms": [{"mass": 0.6, "at": 0.3, "label": "oak"}],
}
HALVES = [{"high": 0.5}, {"low": 0.5}]
# Synthetic data: twelve tree species on ten plots.
DATA = {
    "observations": 10,
    "labels": [
        "oak",
        "ash",
        "birch",
        "hazel",
        "holly",
        "alder",
        "elm",
        "yew",
        "lime",
        "rowan",
        "aspen",
        "box",
    ],
    "incidences": [9, 7, 5, 4, 3, 2, 2, 1, 1, 1, 1, 1],
    "totals": [41, 20, 12, 5, 6, 2, 3, 1, 2, 1, 1, 1],
}
