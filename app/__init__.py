"""A web service for beta, gamma and kernel beta processes."""

__version__ = "0.4.0"
