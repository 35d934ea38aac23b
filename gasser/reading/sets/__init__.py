"""Sets of graphs: each form of input becomes a `GraphSet`, and that becomes one `Graph`."""
