"""Graphs with several kinds of node or of edge."""
