"""Field types and base classes that all routes share."""
