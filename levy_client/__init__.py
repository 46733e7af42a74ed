"""A Python client for levy-api. `Client()` starts a private service, and `Client(url)` connects to a running one."""

from levy_client.client import Client
from levy_client.errors import IncompleteAnswer, LevyError, LevyWarning, Refused
lazy from levy_client.draws import Draws, FeatureMatrices, Ragged

__all__ = [
    "Client",
    "Draws",
    "FeatureMatrices",
    "IncompleteAnswer",
    "LevyError",
    "LevyWarning",
    "Ragged",
    "Refused",
]
