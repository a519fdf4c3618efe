"""CFPS: one map for a whole scanpath, whose connected regions are the objects."""
