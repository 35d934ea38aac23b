"""Heads: classifiers and regressors that map rows of features to scores."""
