"""Video: its frames, and objects followed through them. It needs the `video` extra."""
