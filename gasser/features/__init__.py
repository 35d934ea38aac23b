"""Blocks, which compute feature columns for each example, and the classes that combine them into embeddings."""
