"""Kernel moments for continuous centres in one dimension, by Gauss rules that all covariates share."""
