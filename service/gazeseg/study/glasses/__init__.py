"""Studies of head-worn recordings."""
