"""The factorization model, which dispatches on the likelihood."""

from app.core.cost import Cost
from app.core.errors import InvalidInputError
from app.engine.data.matrix import DataMatrix
from app.engine.models.factorization.counts import plan as count_plan
from app.engine.models.factorization.counts.fit import fit_counts
from app.engine.models.factorization.counts.validation import validate_counts
from app.engine.models.factorization.gaussian import plan as gaussian_plan
from app.engine.models.factorization.gaussian.fit import fit_real_values, validate_real_values
from app.engine.models.factorization.options import FactorizationOptions
from app.engine.models.factorization.result import Factorization


class FactorizationModel:
    """Implements `app.engine.model.Model`."""

    def estimate_cost(self, data: DataMatrix, options: FactorizationOptions) -> Cost:
        """Check that the likelihood applies to `data`, and return the cost of the fit."""
        row_count, column_count = data.shape
        if options.loadings is not None and options.loadings.shape[1] != column_count:
            detail = f"Each factor has {options.loadings.shape[1]} loadings. Give {column_count}, one for each feature."
            raise InvalidInputError("loadings", detail)
        if options.likelihood == "gaussian":
            validate_real_values(data, options)
            cost = gaussian_plan.estimate_cost(data, options)
        else:
            validate_counts(data, options)
            cost = count_plan.estimate_cost(data, options)
        fitted_count = row_count * column_count if options.include_fitted else 0
        return Cost(cost.work + 5 * fitted_count, cost.memory + 16 * fitted_count, cost.value_count + fitted_count)

    def fit(self, data: DataMatrix, options: FactorizationOptions) -> Factorization:
        """Estimate the factors, their number, the scores and the missing entries."""
        return fit_real_values(data, options) if options.likelihood == "gaussian" else fit_counts(data, options)
