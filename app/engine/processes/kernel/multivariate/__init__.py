"""Kernel moments for continuous centres in any dimension, with separate nodes for each covariate or pair."""
