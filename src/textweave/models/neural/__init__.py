"""What the neural models share. Torch is imported only when one is fitted or loaded."""
