"""Ranges shared by requests, the engine and responses, so that one route's response is valid input to the next."""

MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-50, 1e50
# Below this, differences of log gamma functions have fewer than nine significant digits.
MIN_DISCOUNT = -1e4
MAX_OBSERVATIONS = 10**9
MAX_FEATURES = 2_000_000
MAX_LABEL_LENGTH = 1000
