"""Errors, progress, atomic files, thread limits and executors."""
