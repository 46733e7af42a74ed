"""Imputation by the Gaussian factorization, beside scikit-learn, with 20% of the entries hidden at random.

python -m benchmarks.imputation TABLE ...   # CSV files; their complete rows and numeric columns are used
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import IterativeImputer, KNNImputer
from threadpoolctl import threadpool_limits

from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.model import FactorizationModel
from app.engine.models.factorization.options import FactorizationOptions
from benchmarks.factorization import measure_cpu_time
from benchmarks.timing import print_table

HIDDEN_FRACTION = 0.2


def benchmark_table(path):
    """Return the size, the RMSE relative to each peer's on standardized columns, the coverage and the CPU time."""
    table = pd.read_csv(path).select_dtypes("number").dropna()
    table = table.loc[:, table.std() > 0]
    values = ((table - table.mean()) / table.std()).to_numpy()
    is_hidden = np.random.default_rng(1).random(values.shape) < HIDDEN_FRACTION
    damaged, truth = np.where(is_hidden, np.nan, values), values[is_hidden]
    data = DataMatrix(damaged, list(table.columns))
    fit, seconds = measure_cpu_time(FactorizationModel().fit, data, FactorizationOptions("gaussian", 1))
    estimates, low, high = fit.imputation.values
    peer_errors = [
        np.linalg.norm(peer.fit_transform(damaged)[is_hidden] - truth) for peer in (IterativeImputer(), KNNImputer())
    ]
    ratios = np.linalg.norm(estimates - truth) / np.array(peer_errors)
    return [
        Path(path).stem,
        str(values.shape),
        len(fit.loadings),
        *ratios,
        np.mean((low <= truth) & (truth <= high)),
        seconds,
    ]


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rows = [benchmark_table(path) for path in sys.argv[1:]]
    iterative, nearest = np.exp(np.log([row[3:5] for row in rows]).mean(axis=0))
    header = ["table", "shape", "factors", "÷ IterativeImputer", "÷ KNNImputer", "95% coverage", "CPU s"]
    print_table(f"Geometric means: {iterative:.3f} and {nearest:.3f}", header, rows)
