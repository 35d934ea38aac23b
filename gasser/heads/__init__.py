"""From a matrix to scores."""
