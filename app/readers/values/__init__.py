"""Vectorized parsing of cell values: strings, names, numbers and dates."""
