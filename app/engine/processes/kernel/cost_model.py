"""The cost model of kernel integrals. The unit is one evaluation of a kernel in one dimension, about 5 ns."""

from app.core.budget import Budget

# About 12 s.
MAX_WORK = 2.4e9
OPTIONAL_WORK = MAX_WORK / 80
# The overhead of a few dozen NumPy calls, of constructing one quadrature rule, and of each of its nodes.
STEP_COST = 20_000
RULE_COST = 100_000
NODE_COST = 15
# The number of multiplications inside a matrix product that cost as much as one kernel evaluation.
PRODUCTS_PER_VALUE = 250
# The number of kernel evaluations in one unit of `Cost.work`.
VALUES_PER_WORK = 4
# Arrays with this many elements fit in the CPU cache.
CHUNK_SIZE = 32768


def make_integration_budget() -> Budget:
    """Return the budget for all kernel integrals of one request."""
    return Budget(MAX_WORK, OPTIONAL_WORK)
