"""Prediction without a given prior: base learners combined by stacking on cross-validated predictions."""
