"""Requests and responses of the routes that take frequency counts."""
