"""Layers, networks, encoders and the training loop. Only the `spec` modules work without torch."""
