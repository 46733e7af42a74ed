"""Request, response and form of the wear route."""
