"""Numbers such as 9999 and −999 that stand for a missing value, and the rules that tell them from real values."""

import numpy as np

from app.core.arrays import Bools, Floats, Ints

_NINES = (99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, *(10.0**digit_count - 1 for digit_count in range(2, 10)))
# The no-data values of 16-bit rasters. That of float32 rasters, −3.4028235e38, is rounded in many ways.
_RASTER_CODES = (-32_768, -32_767, 32_767, 65_535)
_FLOAT32_CODE_RANGE = (-3.403e38, -3.4e38)
_CODES = (-9, *_NINES, *(-code for code in _NINES), *_RASTER_CODES)

# The gap beyond which a code is no real value, in ranges of the variable's other values. The rows are codes of one
# digit, two digits and more; the columns are a code that occurs once, and one that recurs.
_MIN_RELATIVE_GAPS = np.array([[6, 3], [2, 1], [1, 0.1]])
# The range of fewer values than this says too little about a positive code of one or two digits.
_MIN_VALUES_FOR_SHORT_CODE = 5
_MIN_AMOUNT_RATIO = 10


def is_missing_code(values: Floats) -> Bools:
    """Test which values are conventional codes: −9, ±99, ±99.9, ±999 and so on, and the no-data values of rasters."""
    return np.isin(values, _CODES) | ((_FLOAT32_CODE_RANGE[0] < values) & (values <= _FLOAT32_CODE_RANGE[1]))


def find_codes_in_measurements(values: Floats, variable_indices: Ints | None = None) -> Bools:
    """Find the codes that lie far outside the other values of their variable, or are negative where no other is.

    Args:
        values: Shape (n,) for one variable, or (n, variables). NaN is ignored.
        variable_indices: The variable of each value, if values of shape (n,) belong to several.

    Returns:
        A mask of the shape of `values`. 9 is a code only in a single variable, since among many it is a chance outlier.
    """
    is_code = is_missing_code(values)
    if values.ndim == 1 and variable_indices is None:
        is_code |= values == 9
    if not is_code.any():
        return is_code
    if variable_indices is None:
        variable_indices = np.broadcast_to(np.arange(values.size // len(values)), values.shape)

    is_other = ~is_code & ~np.isnan(values)
    other_counts = np.bincount(variable_indices[is_other], minlength=variable_indices.max() + 1)
    minima, maxima = np.full(other_counts.size, np.inf), np.full(other_counts.size, -np.inf)
    np.minimum.at(minima, variable_indices[is_other], values[is_other])
    np.maximum.at(maxima, variable_indices[is_other], values[is_other])

    codes, indices = values[is_code], variable_indices[is_code]
    _, pair_indices, pair_counts = np.unique([indices, codes], axis=1, return_inverse=True, return_counts=True)
    min_gaps = _MIN_RELATIVE_GAPS[np.digitize(abs(codes), [10, 100]), (pair_counts[pair_indices] > 1).astype(int)]
    low, high = minima[indices], maxima[indices]
    is_distant = (high > low) & (np.maximum(low - codes, codes - high) > min_gaps * (high - low))
    is_distant &= (other_counts[indices] >= _MIN_VALUES_FOR_SHORT_CODE) | (codes < 0) | (codes > 100)
    is_code[is_code] = is_distant | ((codes < 0) & (low >= 0) & (other_counts[indices] > 0))
    return is_code


def find_codes_in_amounts(values: Floats) -> Bools:
    """Find the codes that are over ten times every other value of their sign.

    Counts and abundances have heavy tails, so their range is no guide, and 99 is an ordinary amount. NaN is ignored.
    """
    is_code = np.zeros(values.shape, bool)
    for extreme in (np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)):
        if is_missing_code(np.asarray(extreme)) and not 0 < extreme < 100:
            others = values[(values != extreme) & ~np.isnan(values)]
            if others.any() and (others / extreme < 1 / _MIN_AMOUNT_RATIO).all():
                is_code |= values == extreme
    return is_code
