"""Points and regions in requests, and their conversion to arrays of shape (coordinates, points)."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from app.core.arrays import Floats
from app.core.errors import InvalidInputError
from app.engine.processes.base_measure.regions import Regions
from app.schemas.common.base import NUMBER_OR_LIST, Number, Positive, RequestModel, bounded_list, is_nested

MAX_DIMENSION = 100
MAX_REGIONS = 1000

Coordinates = Annotated[list[Number], bounded_list(MAX_DIMENSION)]
Point = Annotated[Number | Coordinates, NUMBER_OR_LIST]
PositivePoint = Annotated[Positive | Annotated[list[Positive], bounded_list(MAX_DIMENSION)], NUMBER_OR_LIST]


def build_points(points: Sequence[Any], pointer: str) -> Floats:
    """Convert numbers, or lists of equal length, to an array of shape (coordinates, points)."""
    if not is_nested(points):
        return np.array([points], dtype=float)
    for index, point in enumerate(points):
        if len(point) != len(points[0]):
            raise InvalidInputError(
                f"{pointer}/{index}",
                f"This list has {len(point)} numbers, and the first has {len(points[0])}. Give them equal lengths.",
            )
    return np.ascontiguousarray(np.array(points, dtype=float).T)


def build_point(point: Point, dimension: int, pointer: str) -> list[float]:
    """Return the coordinates of a point, which must have `dimension` of them."""
    coordinates = point if isinstance(point, list) else [point]
    if len(coordinates) != dimension:
        raise InvalidInputError(
            pointer,
            f"This has {len(coordinates)} coordinates, and the base has {dimension}. Give one for each.",
        )
    return coordinates


class Region(RequestModel):
    """The box of locations ω with low < ω ≤ high in every coordinate."""

    low: Point | None = Field(None, description="The open lower bound. The default is −∞.")
    high: Point | None = Field(None, description="The closed upper bound. The default is +∞.")

    def build(self, dimension: int, pointer: str) -> Regions:
        """Return this one region as the engine's type."""
        low = _build_bound(self.low, -np.inf, dimension, f"{pointer}/low")
        high = _build_bound(self.high, np.inf, dimension, f"{pointer}/high")
        if (low > high).any():
            raise InvalidInputError(f"{pointer}/high", "high is below low. Swap them.")
        return Regions(low[:, None], high[:, None])


def _build_bound(point: Point | None, default: float, dimension: int, pointer: str) -> Floats:
    return np.full(dimension, default) if point is None else np.array(build_point(point, dimension, pointer))


RegionList = Annotated[list[Region], bounded_list(MAX_REGIONS)]


def build_regions(regions: Sequence[Region], dimension: int) -> Regions:
    """Convert the `regions` of a request to bounds of shape (coordinates, regions)."""
    boxes = [region.build(dimension, f"/regions/{index}") for index, region in enumerate(regions)]
    return Regions(np.hstack([box.low for box in boxes]), np.hstack([box.high for box in boxes]))
