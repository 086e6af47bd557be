"""Evaluation, model comparison, label audit, and the data behind the report's figures."""
