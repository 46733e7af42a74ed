"""The result of a rule about a wide table, and its application."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools
from app.readers.errors import attach_remedies, quote_list
from app.readers.limits import MAX_LISTED
from app.readers.survey.wide.axis import Axis
from app.readers.survey.wide.grid import Grid


@dataclass(frozen=True)
class Finding:
    """The vectors of one axis that are not data, or may not be. A vector named in `keep` is exempt.

    Attributes:
        reason: The `reason` of the excluded vectors in `source.left_out`.
        excluded: The vectors on which the evidence agrees.
        ambiguous: The vectors about which the sender is asked.
        description: What those may be, to follow "may be".
        likeliest: The ambiguous vectors that have evidence of their own, and are not merely adjacent to others.
    """

    axis: Axis
    reason: str
    excluded: Bools | None = None
    ambiguous: Bools | None = None
    description: str = ""
    likeliest: Bools | None = None


def apply_finding(grid: Grid, finding: Finding | None) -> None:
    """Exclude the vectors that are not data, and raise if any is ambiguous."""
    if finding is None:
        return
    axis = finding.axis
    if finding.excluded is not None:
        grid.exclude(axis, finding.excluded & axis.is_unconfirmed, finding.reason)
    if finding.ambiguous is None or not (indices := np.flatnonzero(finding.ambiguous & axis.is_unconfirmed)).size:
        return
    indices_by_label = {grid.get_label(axis, index): index for index in indices[:MAX_LISTED].tolist()}
    labels = list(indices_by_label)
    remedies = [{"ignore": labels}, {"keep": labels}]
    if finding.likeliest is not None:
        likeliest = [label for label, index in indices_by_label.items() if finding.likeliest[index]]
        if 0 < len(likeliest) < len(labels):
            remedies.append({"ignore": likeliest, "keep": [label for label in labels if label not in likeliest]})
    pronoun = "it" if len(labels) == 1 else "each"
    detail = (
        f"{quote_list(labels, 40)} may be {finding.description}. "
        f"Name {pronoun} in ignore if so, or in keep if it is data."
    )
    raise attach_remedies(grid.make_error(axis, int(indices[0]), detail), *remedies)
