"""Measurements that train nothing. Each is called with a graph and a cache, or with nothing."""
