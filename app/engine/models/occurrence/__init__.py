"""The probability of each feature as a function of covariates, from presence–absence data."""
