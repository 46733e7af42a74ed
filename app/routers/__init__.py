"""A few lines a route: take a model, check its cost, and hand the engine's result to an encoder."""
