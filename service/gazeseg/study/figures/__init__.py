"""Figures for a paper, as SVG and PNG."""
