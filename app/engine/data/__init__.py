"""Input arrays of the models. Each class validates itself on construction."""
