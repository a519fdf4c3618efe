"""Training, evaluation and ONNX export of gazeseg's models."""
