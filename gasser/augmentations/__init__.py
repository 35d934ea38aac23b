"""Augmentations, which sample views of a graph."""
