"""Readers for eye trackers' exports, one file each."""
