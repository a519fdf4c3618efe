"""A reader for each kind of export. Each gives timelines."""
