"""Estimates of a request's work and memory, which are checked against the limits before the work starts."""
