"""Requests and responses of the routes that take a process."""
