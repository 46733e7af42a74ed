"""The mathematics: NumPy and SciPy only, with no HTTP and no I/O."""
