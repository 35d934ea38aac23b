"""Downstream tasks: classification, regression, clustering and link prediction."""
