"""Speed, memory and forecast benchmarks. Every speed is a ratio to a unit measured in the same run."""
