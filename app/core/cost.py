"""Resource estimates, by which a request is admitted or rejected before it runs."""

from typing import NamedTuple


class Cost(NamedTuple):
    """Upper estimates of the resources of a computation.

    Attributes:
        work: CPU time, in units of about 20 ns, which is the cost of sampling one atom.
        memory: Peak memory in bytes.
        value_count: The number of numeric values in the response.
    """

    work: float = 0
    memory: float = 0
    value_count: float = 0
