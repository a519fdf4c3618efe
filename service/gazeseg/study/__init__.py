"""Whole studies: from trackers' exports to areas of interest (AOIs) and their measures. See `analysis`."""
