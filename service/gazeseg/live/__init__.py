"""Streaming sessions: gaze in as it happens, events out."""
