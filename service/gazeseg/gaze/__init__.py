"""Viewing geometry, coordinate frames and fixation density."""
