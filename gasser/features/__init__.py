"""Blocks of columns for each node, and the embeddings that they make together."""
