"""Survival analysis with Hjort's (1990) beta process as the prior on the cumulative hazard."""
