"""Masks at the image's size: run lengths and wire formats."""
