"""The tracker: SAM 2.1's memory of an object, by which it is found in another frame."""
