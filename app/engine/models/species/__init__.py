"""Species sampling with the three-parameter beta process: maximum likelihood and forecasts of unseen features."""
