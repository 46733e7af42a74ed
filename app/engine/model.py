"""The interface that every model implements."""

from typing import Protocol

from app.core.cost import Cost


class Model[Data, Options, Result](Protocol):
    """A statistical model. `Data` validates itself, and `Options` and `Result` are frozen dataclasses."""

    def estimate_cost(self, data: Data, options: Options) -> Cost:
        """Return upper estimates of the work and memory of `fit`, without doing any of that work."""

    def fit(self, data: Data, options: Options) -> Result:
        """Fit the model, and return the requested quantities as arrays."""
