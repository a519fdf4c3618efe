"""The default model: frozen encoders, a trunk, and a decoder each for fixations and clicks."""
