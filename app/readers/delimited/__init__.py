"""Delimited text, parsed into a header and named columns."""
