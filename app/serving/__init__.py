"""The layer between HTTP and the engine: admission control, limits, scheduling, streaming and errors."""
