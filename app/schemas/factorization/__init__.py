"""Request, response and form of the factorization route."""
