"""A study's result tables."""
