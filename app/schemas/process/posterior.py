"""Request and response models for the conjugate posterior."""

from collections.abc import Callable
from itertools import chain

from pydantic import Field

from app.core.arrays import Array, Floats
from app.engine.processes.conjugate_update import ConjugatePosterior
from app.engine.processes.laws.law import Law
from app.schemas.common.table_source import DataResponse
from app.schemas.process.kinds import BetaProcess, GammaProcess, ProcessRequest
from app.schemas.species.data import DataRequest


class PosteriorRequest(DataRequest, ProcessRequest):
    def get_statistics(self, law: Law) -> Floats:
        """Return the sufficient statistic of each observed feature under `law`, shape (n_features,)."""
        getters: dict[str, Callable[[], Array]] = {
            "incidences": self.data.get_observed_incidences,
            "totals": lambda: self.data.get_observed_totals(
                f"A {law.name} posterior", "For presences, use a beta process."
            ),
        }
        return getters[law.observation.statistic]().astype(float)

    def serialize_posterior(self, law: Law, posterior: ConjugatePosterior) -> dict[str, object]:
        """Return the request's process with the posterior's parameters. Atoms are generated as they are encoded."""
        prior = self.process
        atoms = chain(prior.fixed_atoms, ({"mass": 0.0, "label": label} for label in posterior.new_labels))
        fields = {"kind": prior.kind, "mass": posterior.mass, law.parameter_name: posterior.parameter}
        return {
            **fields,
            "discount": law.discount,
            **prior.model_dump(include={"base"} & prior.model_fields_set),
            "fixed_atoms": (
                {**atom, "mass": mass} for atom, mass in zip(atoms, posterior.fixed_masses.tolist(), strict=True)
            ),
        }


class PosteriorResponse(DataResponse):
    process: BetaProcess | GammaProcess = Field(
        description="The process given the data. Observed features are fixed atoms."
    )
