"""Model-labelled objects, for data sets that label only some, or that merge those which touch."""
