"""Batching: an epoch trains on the whole graph, on clusters of its nodes, or on batches of a set's graphs."""
