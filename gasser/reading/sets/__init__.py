"""Readers of sets of graphs. Each returns a `GraphSet`, whose disjoint union is the job's one `Graph`."""
