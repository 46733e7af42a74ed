"""Truncation methods: their retained Lévy measures, truncation errors and atom samplers."""
