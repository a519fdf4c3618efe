"""Head-worn trackers' recordings. A reader has `TITLE`, `recognises(path)` and `read(reading)`."""
