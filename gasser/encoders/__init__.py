"""Networks that map a view of a graph to node embeddings or class scores."""
