"""Segmentation, footprints and registration."""
