"""Datasets: published benchmarks, generated graphs and users' files."""
