"""Reads a user's files or objects into typed tables, and builds a `Graph` from them. It imports no job or config."""
