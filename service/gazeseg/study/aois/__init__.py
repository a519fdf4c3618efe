"""Where a study's AOIs come from, and how they are changed."""
