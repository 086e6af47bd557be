"""The linear solver that `weave` and the TF-IDF baselines share."""
