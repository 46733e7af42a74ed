"""Request and answer models: they validate, document, and build engine objects."""
