"""Latent factors of a matrix, with a nonparametric prior on their number."""
