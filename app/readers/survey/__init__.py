"""Tables of observations and features, in any layout."""

from app.readers.survey.presences import Presences
from app.readers.survey.reader import Survey, open_survey, read_presences

__all__ = ["Presences", "Survey", "open_survey", "read_presences"]
