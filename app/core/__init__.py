"""Errors, array types, costs and cancellation. This package imports nothing else of `app`."""
