"""Summaries of a posterior distribution: estimates, bands and contrasts."""
