"""IrisNet: Mozaffari and Lee, "Semantic Segmentation with Peripheral Vision", 2020."""
