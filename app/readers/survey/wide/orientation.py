"""Evidence that `layout` transposes a wide table.

The heading of the row names is weak evidence alone, since the corner cell may instead describe the header beside it.
"""

from app.core.errors import TableParseError
from app.readers import vocabulary
from app.readers.errors import attach_remedies, quote_list, quote_text
from app.readers.survey.source_formats import IN_COLUMNS, IN_ROWS
from app.readers.survey.wide.axis import Axis
from app.readers.survey.wide.grid import Grid
from app.readers.survey.wide.name_columns import has_heading
from app.readers.values.cells import match_pattern

_NUMBER = r"[ _.-]*\d+"
_BINOMIAL = r"(?-i:\p{Lu}\p{Ll}+[ _.]\p{Ll}{2,}).*"
_SAMPLE_SIZE = 200
_MAJORITY = 0.8


def find_transposed_layout(grid: Grid) -> TableParseError | None:
    """Ask if at least two of the corner cell, the observations' names and the features' names contradict `layout`."""
    options = grid.options
    field, other_layout = (
        ("observation_column", IN_COLUMNS) if options.layout == IN_ROWS else ("feature_column", IN_ROWS)
    )
    if not grid.name_columns or getattr(options, field):
        return None
    evidence = (
        _has_opposite_heading(grid),
        _match_most_names(grid.features, vocabulary.OBSERVATION + _NUMBER),
        _match_most_names(grid.observations, f"{vocabulary.FEATURE}{_NUMBER}|{_BINOMIAL}")
        and not _match_most_names(grid.features, _BINOMIAL),
    )
    if sum(evidence) < 2:
        return None
    observations, features = (quote_list(names[:3]) for names in grid.outline.values())
    label = grid.table.header.get_label(grid.corner_index)
    detail = (
        f"With layout {options.layout}, the observations are {observations} and the features are {features}. "
        f"Set layout to {other_layout} if that is the wrong way round, or else {field} to {quote_text(label)}."
    )
    return attach_remedies(TableParseError("/layout", detail), {"layout": other_layout}, {field: [label]})


def warn_of_orientation(grid: Grid) -> list[str]:
    """Return the warning, if any, that the corner cell contradicts `layout`."""
    if not grid.name_columns or grid.options.source_format.layout == grid.options.layout:
        return []
    heading = quote_text(grid.table.column_names[grid.corner_index])
    noun = "observations" if grid.observations is grid.rows else "features"
    warning = f"The rows under {heading} were read as {noun}. If they are not, change layout."
    return [warning] if _has_opposite_heading(grid) else []


def _has_opposite_heading(grid: Grid) -> bool:
    pattern = vocabulary.FEATURE if grid.observations is grid.rows else vocabulary.OBSERVATION
    return has_heading(grid.table, grid.corner_index, pattern)


def _match_most_names(axis: Axis, pattern: str) -> bool:
    names = axis.names[:_SAMPLE_SIZE].filter(axis.is_active[:_SAMPLE_SIZE])
    return len(names) > 1 and bool(match_pattern(names, pattern).mean() >= _MAJORITY)
