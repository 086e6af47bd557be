"""The estimator, the fitted pipeline, the training path and explanation."""
