"""Measures of a network."""
