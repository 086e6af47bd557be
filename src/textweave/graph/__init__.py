"""The corpus graph: one module for each kind of edge."""
