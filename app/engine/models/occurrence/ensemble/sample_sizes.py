"""Subsample sizes, which keep the work linear in the numbers of observations and features."""

# Bandwidth selection.
MAX_BANDWIDTH_OBSERVATIONS = 250
MAX_BANDWIDTH_FEATURES = 150
MAX_BANDWIDTH_EVALUATIONS = 20
# Sites justify a further fit if there are at most this many per observation, or per site found earlier.
MAX_SITE_RATIO = 0.9
# The kernel beta process.
MAX_CENTERS = 64
MAX_PRIOR_FEATURES = 120
# The validation set of the stacking weights. An entry is one observation and one feature.
_MIN_STACKING_OBSERVATIONS = 300
MAX_STACKING_OBSERVATIONS = 1000
MAX_STACKING_ENTRIES = 200_000
# The entries of those features at all targets are computed together, up to this number.
MAX_REUSED_ENTRIES = 300_000
# The reference observations of the smoother that is based on similar composition.
MAX_REFERENCE_OBSERVATIONS = 400
# The knots of the Gaussian process, and the number of its leading eigenfunctions in the logistic regression.
MAX_KNOTS = 400
MAX_TREND_FUNCTIONS = 24
NEWTON_ITERATIONS = 6
# This must be at least MAX_STACKING_OBSERVATIONS.
TARGET_CHUNK_SIZE = 2000


def get_validation_size(observation_count: int, feature_count: int) -> int:
    """Return the number of cross-validated observations. It shrinks as the cost of each one grows."""
    affordable_count = int(6e9 / (max(feature_count, 1) * (observation_count + 3000)))
    return min(observation_count, MAX_STACKING_OBSERVATIONS, max(affordable_count, _MIN_STACKING_OBSERVATIONS))


def get_location_count(observation_count: int) -> int:
    """Return the number of locations at which the kernel beta process pools the observations."""
    return observation_count if observation_count <= 300 else 128


def get_feature_chunk_size(observation_count: int, target_count: int) -> int:
    """Return the number of features that are predicted together."""
    return max(min(250_000 // min(target_count, TARGET_CHUNK_SIZE), 3_000_000 // observation_count), 50)
