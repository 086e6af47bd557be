"""The model directory, its schema and its migrations."""
