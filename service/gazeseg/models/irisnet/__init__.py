"""IrisNet: a class for every pixel. The objects are the regions of one class under the points."""
