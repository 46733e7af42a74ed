"""Request, response and form of the survival route."""
