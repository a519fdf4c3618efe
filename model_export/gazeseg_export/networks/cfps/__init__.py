"""CFPS: Li, Liu, Shi and Wei, "Constrained fixation point based segmentation via deep neural network", 2019."""
