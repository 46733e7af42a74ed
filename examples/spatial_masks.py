"""Samples binary feature masks on a grid, where nearby cells tend to share their features."""

import os

import numpy as np

from levy_client import Client

grid_size = 16
process = {
    "kind": "kernel_beta",
    "mass": 6,
    "concentration": 0.5,
    "covariates": [[row, column] for row in range(grid_size) for column in range(grid_size)],
    "kernel": {"kind": "gaussian", "decay": 0.04},
}

with Client(os.environ.get("LEVY_URL")) as client:
    matrices = client.features(process=process, seed=1)
masks = matrices[0].toarray()

largest = np.argsort(-masks.sum(axis=0))[:3]
print(f"{masks.shape[1]} features occur. The three largest are centred on", matrices.centers[0][largest].tolist())
for row in masks.reshape(grid_size, grid_size, -1):
    print("    ".join("".join(np.where(row[:, j], "#", ".")) for j in largest))
