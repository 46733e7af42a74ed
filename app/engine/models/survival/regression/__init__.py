"""Proportional hazards regression under a diffuse beta process prior on the baseline (Kim and Lee 2003)."""
