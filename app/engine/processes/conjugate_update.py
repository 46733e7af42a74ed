"""The conjugate posterior of a process with a constant parameter.

`Law.compute_conjugate_update` has the formulas. This module matches observed features to fixed atoms by label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, repeat

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.chunks import iterate_chunks
from app.core.cost import Cost
from app.core.errors import InvalidInputError, LimitExceededError, UnsupportedError
from app.core.limits import MAX_MAGNITUDE, MIN_MAGNITUDE
from app.engine.processes.process import Process

_LABEL_CHUNK_SIZE = 50_000


@dataclass(frozen=True)
class ConjugatePosterior:
    """The parameters of the posterior process.

    Attributes:
        mass: The diffuse mass.
        parameter: The concentration or scale.
        fixed_masses: The masses of the prior's fixed atoms and then of the new features, shape (n_fixed + n_new,).
        new_labels: The labels of the new features.
    """

    mass: float
    parameter: float
    fixed_masses: Floats
    new_labels: list[str]


def validate_conjugacy(process: Process, *, has_labels: bool) -> None:
    """Raise an error unless `process` has a conjugate update. `has_labels` says whether the features are labelled."""
    if process.kernel:
        raise UnsupportedError(
            "kind",
            "A kernel beta process has no conjugate posterior. Use the occurrence model, or a beta or gamma process.",
        )
    if process.base.parameter_function.varies:
        name = process.law.parameter_name
        raise UnsupportedError(name, f"A posterior needs a {name} that does not vary with location. Give one number.")
    unavailable_labels: set[str | None] = {None, ""}
    for index, label in enumerate(process.fixed.labels):
        if label in unavailable_labels:
            raise InvalidInputError(
                f"fixed_atoms/{index}/label",
                "Fixed atoms are matched to features by label. Give each one a unique, non-empty label.",
            )
        unavailable_labels.add(label)
    if len(process.fixed) and not has_labels:
        raise InvalidInputError("labels", "Features are matched to the process's fixed atoms by label. Give labels.")


def estimate_update_cost(process: Process, feature_count: int) -> Cost:
    """Estimate the cost of `compute_posterior`."""
    atom_count = len(process.fixed) + feature_count
    return Cost(work=50 * atom_count, memory=400 * atom_count, value_count=2 * atom_count)


def compute_posterior(
    process: Process, observation_count: int, labels: Sequence[str], statistics: Floats
) -> ConjugatePosterior:
    """Compute the posterior of a process that passes `validate_conjugacy`.

    Args:
        process: The prior.
        observation_count: The number of observations, M.
        labels: The label of each observed feature.
        statistics: Each feature's incidence or total, as `law.observation.statistic` specifies, shape (n_features,).
    """
    law, fixed = process.law, process.fixed
    atom_index = _match_labels(fixed.labels, labels)
    is_new = atom_index < 0
    fixed_statistics = np.zeros(len(fixed))
    fixed_statistics[atom_index[~is_new]] = statistics[~is_new]
    update = law.compute_conjugate_update(
        process.base.parameter_function.minimum,
        observation_count,
        fixed.masses,
        np.append(fixed_statistics, statistics[is_new]),
    )
    if (max_mass := update.fixed_masses.max(initial=0)) > MAX_MAGNITUDE:
        raise LimitExceededError(
            law.observation.statistic,
            f"A fixed atom's mass would be {max_mass:g}, and the limit is {MAX_MAGNITUDE:g}. Use smaller counts.",
        )
    # A very negative discount can leave less than the minimum valid mass. No draw could reveal the difference.
    return ConjugatePosterior(
        mass=max(process.base.mass * update.mass_factor, MIN_MAGNITUDE),
        parameter=max(update.parameter, MIN_MAGNITUDE),
        fixed_masses=np.maximum(update.fixed_masses, MIN_MAGNITUDE),
        new_labels=list(compress(labels, is_new.tolist())),
    )


def _match_labels(atom_labels: Sequence[str | None], feature_labels: Sequence[str]) -> Ints:
    """Return the index of the atom with each feature's label, or −1 if there is none."""
    index_by_label: dict[str | None, int] = {}
    for chunk in iterate_chunks(len(atom_labels), _LABEL_CHUNK_SIZE):
        index_by_label.update(zip(atom_labels[chunk], range(chunk.start, chunk.stop), strict=True))
    atom_index = np.empty(len(feature_labels), np.int64)
    for chunk in iterate_chunks(len(feature_labels), _LABEL_CHUNK_SIZE):
        atom_index[chunk] = list(map(index_by_label.get, feature_labels[chunk], repeat(-1)))
    return atom_index
