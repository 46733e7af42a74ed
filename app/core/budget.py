"""A deterministic limit on adaptive computations whose cost is only known as they run."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from app.core.cancellation import checkpoint


class BudgetExceededError(Exception):
    """A step needs more work than remains. The code that created the budget converts this to a `LevyError`."""


@dataclass
class Budget:
    """A counter of work in the caller's units. It ignores the clock, so equal requests give equal results.

    Attributes:
        remaining: The work that may still be spent. The default is unlimited.
        optional: How much of `remaining` may go to refining a result that already meets its tolerance.
    """

    remaining: float = math.inf
    optional: float = 0.0

    def spend(self, work: float) -> None:
        """Check for cancellation, then deduct `work` or raise `BudgetExceededError`."""
        checkpoint()
        self.require(work)
        self.remaining -= work

    def require(self, work: float) -> None:
        """Raise `BudgetExceededError` if `work` exceeds `remaining`. Deduct nothing."""
        if work > self.remaining:
            raise BudgetExceededError

    def reserve_optional(self, work: float) -> bool:
        """Deduct `work` from the optional allowance if it fits, and return whether it did."""
        if work > min(self.optional, self.remaining):
            return False
        self.optional -= work
        return True

    @contextmanager
    def attempt(self, fraction: float = 1.0) -> Iterator[None]:
        """Limit a block to `fraction` of the remaining work. If it needs more, exit the block without an error."""
        reserved = self.remaining * (1 - fraction) if math.isfinite(self.remaining) else 0.0
        self.remaining -= reserved
        try:
            yield
        except BudgetExceededError:
            pass
        finally:
            self.remaining += reserved
