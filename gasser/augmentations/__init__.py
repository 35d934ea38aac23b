"""Ways to draw views of a graph."""
