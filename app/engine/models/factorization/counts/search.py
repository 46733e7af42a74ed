"""The search for the set of factors: annealing, births, and deletions that raise the evidence."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from app.core.arrays import Array, Floats, Ints
from app.engine.models.factorization.counts import moves
from app.engine.models.factorization.counts.dispersion import Dispersion
from app.engine.models.factorization.counts.storage import CountMatrix, EntrySample
from app.engine.models.factorization.counts.variational import (
    EPOCH_UPDATES,
    VariationalState,
    compute_correlation_correction,
    compute_elbo,
    estimate_shapes,
    make_dispersion_likelihood,
    run_epoch,
)
from app.engine.models.factorization.restarts import compute_similarities, have_same_factors

_BIRTH_COUNT = 8
# With fewer observations for each new factor, every factor fits the noise of one or two.
_ROWS_PER_INITIAL_FACTOR, _ROWS_PER_BIRTH = 6, 12
INITIAL_DISPERSION = Dispersion(size=30.0)
# Factors are first searched for at a small total shape A. Sparse scores identify them, and an estimate of A from too
# many factors is too large to remove any. A larger estimate replaces it only if it has more evidence.
_SPARSE_TOTAL, _MIN_DENSE_TOTAL = 2.0, 6.0
# A stage starts at this multiple of A, so that scores of 0 can grow.
_INITIAL_INFLATION, _BIRTH_INFLATION = 5.0, 2.0
_SEARCH_MOMENTUM, _REFINE_MOMENTUM = 0.92, 0.8
# Stage lengths in epochs, at full effort.
_INITIAL_EPOCHS, _BIRTH_EPOCHS, _REFINE_EPOCHS, _WARM_UP_EPOCHS, _TRIAL_EPOCHS = 30, 12, 8, 4, 3
# The work of computing the evidence, in epochs.
_EVIDENCE_EPOCHS = 1
# Births end early after this many consecutive rounds that change no factor.
_MAX_BIRTH_ROUNDS, _MAX_FAILED_ROUNDS = 4, 2
# Deletions are tried from the most redundant factor on, until this many in a row are rejected.
_MAX_REJECTIONS = 6
# A rejected deletion is tried again only once the factor has changed.
_UNCHANGED_SIMILARITY = 0.995
_DISPERSION_SAMPLE_SIZE = 4000
# The fraction of a restart's work after which no round of births begins.
_GROWTH_FRACTION = 0.7


def get_initial_factor_count(row_count: int, max_factors: int) -> int:
    """Return the number of factors at the start of a restart, from which births can reach `max_factors`."""
    count = min(max_factors + _BIRTH_COUNT, max(40, max_factors - (_MAX_BIRTH_ROUNDS - 1) * _BIRTH_COUNT))
    return min(count, row_count, _BIRTH_COUNT + row_count // _ROWS_PER_INITIAL_FACTOR)


@dataclass(eq=False)
class FactorSearch:
    """Runs the stages of a fit on one matrix, and counts their work.

    Attributes:
        effort: Multiplies the length of every stage, from 0 to 1.
        work_limit: Births and deletions stop when the work, in units of `Cost.work`, reaches this.
        report: Receives the completed fraction, by work or by `typical_epochs`, whichever is greater.
        typical_epochs: The usual number of epochs at full effort.
        total_shape: The total A at which loadings are fitted.
    """

    counts: CountMatrix
    rng: Generator
    effort: float
    work_limit: float
    report: Callable[[float], None]
    typical_epochs: float
    total_shape: float = _SPARSE_TOTAL
    work: float = 0.0
    epoch_count: int = 0
    _sample: EntrySample = field(init=False)
    _rejected_loadings: list[Array] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        self._sample = self.counts.sample_entries(self.rng, _DISPERSION_SAMPLE_SIZE)

    def find_factors(self, max_factors: int) -> VariationalState:
        """Run one restart from random factors."""
        row_count = self.counts.shape[0]
        loadings = moves.sample_initial_loadings(
            self.counts, self.rng, get_initial_factor_count(row_count, max_factors)
        )
        state = VariationalState.from_loadings(self.counts, loadings, INITIAL_DISPERSION)
        state = self._anneal(state, _INITIAL_EPOCHS, _INITIAL_INFLATION, _SEARCH_MOMENTUM)
        state = self.prune_factors(state, max_factors, state.factor_count // 4)
        state = self._try_dense_scores(state, max_factors)
        failure_count = 0
        for _ in range(_MAX_BIRTH_ROUNDS):
            if failure_count == _MAX_FAILED_ROUNDS or self.work > _GROWTH_FRACTION * self.work_limit:
                break
            previous = state
            state = moves.add_factors(self.counts, state, self.rng, min(_BIRTH_COUNT, 1 + row_count // _ROWS_PER_BIRTH))
            state = self._anneal(state, _BIRTH_EPOCHS, _BIRTH_INFLATION, _SEARCH_MOMENTUM)
            state = self.prune_factors(state, max_factors, (state.factor_count - previous.factor_count) // 2)
            is_unchanged = have_same_factors(self._scale_loadings(state), self._scale_loadings(previous))
            failure_count = failure_count + 1 if is_unchanged else 0
        return state

    def fit_scores(self, loadings: Array, dispersion: Dispersion) -> VariationalState:
        """Fit scores to fixed loadings, from an equal division of each observation."""
        state = VariationalState.from_loadings(self.counts, loadings, dispersion)
        return self._anneal(state, _BIRTH_EPOCHS, _INITIAL_INFLATION, _REFINE_MOMENTUM, fixed_loadings=True)

    def prune_factors(
        self, state: VariationalState, max_factors: int, batch_size: int, protected_count: int = 0
    ) -> VariationalState:
        """Delete the most redundant factors while that raises the evidence, and until at most `max_factors` remain.

        Args:
            batch_size: The number of factors in the first trial deletion. It halves at each rejection.
            protected_count: The number of leading factors that no trial deletes.
        """
        for _ in range(self._scale_epochs(_WARM_UP_EPOCHS)):
            state, _ = self._update_dispersion(self._run_epoch(state, self.total_shape, _REFINE_MOMENTUM))
            state = moves.remove_degenerate_factors(self.counts, state)
        while state.factor_count > 1:
            losses = moves.compute_deletion_losses(state)
            candidates = losses.argsort()
            excess_count = state.factor_count - max_factors
            if excess_count > 0:
                state, _ = self._run_trial(
                    moves.delete_redundant_factors(state, candidates, losses, (excess_count + 1) // 2)
                )
            elif accepted := self._try_deletions(state, candidates[candidates >= protected_count], losses, batch_size):
                state, batch_size = accepted
            else:
                break
        return state

    def refine_loadings(self, state: VariationalState) -> VariationalState:
        """Converge at the current set of factors."""
        for _ in range(self._scale_epochs(_REFINE_EPOCHS)):
            state = self._run_epoch(state, self.total_shape, _REFINE_MOMENTUM)
        return self._run_epoch(state, self.total_shape, 0)

    def refine_scores(self, state: VariationalState) -> VariationalState:
        """Converge at fixed loadings, with the dispersion and the total shape A estimated too."""
        for _ in range(self._scale_epochs(_REFINE_EPOCHS)):
            state, _ = self._update_dispersion(state)
            state = self._run_epoch(state, None, _REFINE_MOMENTUM, fixed_loadings=True)
        return self._run_epoch(state, None, 0, fixed_loadings=True)

    def _try_dense_scores(self, state: VariationalState, max_factors: int) -> VariationalState:
        """Refit at a larger total shape if the scores look dense, and adopt that fit if its evidence is higher.

        Where every observation mixes many factors, a small A pulls the loadings together and adds spurious ones.
        The new total is at most half the number of factors, above which mean-field updates merge real ones.
        """
        dense = VariationalState.from_loadings(self.counts, state.loadings.mean, state.dispersion)
        for epoch in range(self._scale_epochs(_BIRTH_EPOCHS)):
            total = state.factor_count / 2 if epoch < self._scale_epochs(_WARM_UP_EPOCHS) else None
            dense = self._run_epoch(dense, total, _REFINE_MOMENTUM, fixed_loadings=epoch == 0)
        if dense.shapes.sum() < _MIN_DENSE_TOTAL:
            return state
        dense_search = replace(
            self, total_shape=min(float(dense.shapes.sum()), max(_MIN_DENSE_TOTAL, dense.factor_count / 2))
        )
        dense = dense_search.prune_factors(dense, max_factors, dense.factor_count // 8)
        _, dense_evidence = dense_search._run_trial(replace(dense, dispersion=state.dispersion))
        self.work, self.epoch_count = dense_search.work, dense_search.epoch_count
        state, sparse_evidence = self._run_trial(state)
        if dense_evidence <= sparse_evidence:
            return state
        self.total_shape = dense_search.total_shape
        return dense

    def _try_deletions(
        self, state: VariationalState, candidates: Ints, losses: Floats, batch_size: int
    ) -> tuple[VariationalState, int] | None:
        """Return the first deletion with more evidence than an equally long refit of `state`, and its batch size."""
        candidates = candidates[: max(_MAX_REJECTIONS, 2 * batch_size)]
        if self._rejected_loadings:
            similarities = compute_similarities(
                self._scale_loadings(state)[candidates], np.array(self._rejected_loadings)
            )
            candidates = candidates[similarities.max(axis=1) < _UNCHANGED_SIMILARITY]
        if not len(candidates) or self.work >= self.work_limit:
            return None
        _, control_evidence = self._run_trial(replace(state, previous=None))
        batch_size = max(1, min(batch_size, state.factor_count // 2))
        rejection_count = 0
        while rejection_count < min(len(candidates), _MAX_REJECTIONS) and self.work < self.work_limit:
            untried = candidates[rejection_count:]
            trial, evidence = self._run_trial(moves.delete_redundant_factors(state, untried, losses, batch_size))
            if evidence > control_evidence:
                return trial, batch_size
            if batch_size > 1:
                batch_size //= 2
            else:
                self._rejected_loadings.append(self._scale_loadings(state)[untried[0]])
                rejection_count += 1
        return None

    def _anneal(
        self, state: VariationalState, epochs: int, inflation: float, momentum: float, *, fixed_loadings: bool = False
    ) -> VariationalState:
        """Lower the total shape from `inflation` times its value, while dropping unused factors.

        The dispersion stays fixed. An estimate would absorb the factors that have not separated yet.
        """
        for total in self.total_shape * np.geomspace(inflation, 1, self._scale_epochs(epochs)):
            state = self._run_epoch(state, float(total), momentum, fixed_loadings=fixed_loadings)
            if not fixed_loadings:
                state = moves.remove_degenerate_factors(self.counts, state)
        return state

    def _run_trial(self, state: VariationalState) -> tuple[VariationalState, float]:
        """Refit briefly, and return the fit with its approximate log evidence, maximized over the dispersion.

        The ELBO is computed on all entries at the previous dispersion, and only the gain from the new one on the
        sample. The sample's error in the dispersion thus cancels between two trials from one state.
        """
        for _ in range(self._scale_epochs(_TRIAL_EPOCHS)):
            state = self._run_epoch(state, self.total_shape, _REFINE_MOMENTUM)
        state = self._run_epoch(state, self.total_shape, 0)
        self.work += self.counts.estimate_iteration_work(state.factor_count) * EPOCH_UPDATES * _EVIDENCE_EPOCHS
        evidence = compute_elbo(self.counts, state) + compute_correlation_correction(self.counts, state)
        state, gain = self._update_dispersion(state)
        return state, evidence + gain

    def _update_dispersion(self, state: VariationalState) -> tuple[VariationalState, float]:
        """Return `state` with the dispersion that maximizes the ELBO, and the estimated gain in the ELBO."""
        dispersion, gain = make_dispersion_likelihood(self.counts, state, self._sample).maximize(state.dispersion)
        return replace(state, dispersion=dispersion), gain * float(self._sample.multiplicities.max())

    def _run_epoch(
        self, state: VariationalState, total: float | None, momentum: float, *, fixed_loadings: bool = False
    ) -> VariationalState:
        self.work += self.counts.estimate_iteration_work(state.factor_count) * EPOCH_UPDATES
        self.epoch_count += 1
        self.report(max(self.work / self.work_limit, self.epoch_count / (self.effort * self.typical_epochs)))
        state = replace(state, shapes=estimate_shapes(state, total))
        return run_epoch(self.counts, state, momentum, fixed_loadings=fixed_loadings)

    def _scale_loadings(self, state: VariationalState) -> Floats:
        return self.counts.scale_loadings(state.loadings.mean)

    def _scale_epochs(self, epochs: int) -> int:
        return max(1, round(self.effort * epochs))
