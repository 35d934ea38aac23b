"""Networks that turn a view into a row for each node."""
