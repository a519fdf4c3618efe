"""Made-up web pages, adverts and charts, rendered in a browser so that their elements' boxes are the labels."""
