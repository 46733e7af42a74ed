"""Seeded sampling of processes and feature matrices, in blocks of draws."""
