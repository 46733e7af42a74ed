"""JSON, Arrow and CSV writers."""
