"""Request, response and form of the occurrence route."""
