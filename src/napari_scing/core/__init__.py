"""Algorithms on arrays and tables."""
