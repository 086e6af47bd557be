"""The model interface, the registry, and one module for each model or family."""
