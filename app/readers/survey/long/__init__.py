"""Long tables, which have a row for each record of a feature in an observation."""

from app.readers.survey.long.reader import read_long

__all__ = ["read_long"]
