"""One module for each paper or family: its equations, its forward pass and its training pass."""
