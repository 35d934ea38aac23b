"""Changes made to a graph to test robustness."""
