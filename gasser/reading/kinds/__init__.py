"""Heterogeneous graphs. A kind is a node type, and a relation is an edge type."""
