"""Made-up pages and real web sites, rendered in a browser so that their elements' boxes are the labels."""
