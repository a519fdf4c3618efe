"""A video stimulus's AOIs. This is imported only where a study has one, since it needs the `video` extra."""
