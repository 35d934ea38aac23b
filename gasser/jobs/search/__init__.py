"""A hyperparameter search is a sweep of trials. Each samples its settings when it starts, from the earlier results."""
