"""The most probable subsequence of each unit's readings (Viterbi 1967)."""

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.cancellation import checkpoint


def run_viterbi(step: Ints, initial: Floats, transitions: Floats) -> tuple[Bools, Ints]:
    """Find the best subsequence of each unit's rows. At most lags − 1 consecutive rows are skipped.

    Args:
        step: Each row's index within its unit, (rows,).
        initial: The score of each row as the first of its subsequence, (rows,).
        transitions: The score of each row given the row 1, 2, ... before it, (rows, lags).

    Returns:
        Which rows are selected, and each row's best column of `transitions`, or −1 if it is best as the first.
    """
    lags = np.arange(1, transitions.shape[1] + 1)
    scores = np.where(step < len(lags), initial, -np.inf)
    lag_index = np.full(len(step), -1)
    for rows in np.split(np.argsort(step, kind="stable"), np.cumsum(np.bincount(step))[:-1])[1:]:
        checkpoint()
        candidates = scores[np.maximum(rows[:, None] - lags, 0)] + transitions[rows]
        best = candidates.max(axis=1)
        lag_index[rows] = np.where(best >= scores[rows], candidates.argmax(axis=1), -1)
        scores[rows] = np.maximum(best, scores[rows])

    last_rows = np.flatnonzero(np.append(step[1:] == 0, True))[:, None]
    endings = last_rows - np.minimum(lags - 1, step[last_rows])
    rows = endings[np.arange(len(endings)), scores[endings].argmax(axis=1)]
    is_selected = np.zeros(len(step), dtype=bool)
    while len(rows):
        is_selected[rows] = True
        rows = (rows - lag_index[rows] - 1)[lag_index[rows] >= 0]
    return is_selected, lag_index
