"""The default model: a mask and a score per fixation, merged into objects."""
