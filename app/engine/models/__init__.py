"""Models fitted to users' data. No model imports another."""
