"""Server processes: the supervisor, its workers, the embedded worker and their runtime tuning."""
