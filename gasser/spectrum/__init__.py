"""Eigenpairs of the normalised adjacency."""
