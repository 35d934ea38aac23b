"""Probes: they fit a head to a pretrained encoder's embeddings, and choose its hyperparameters on validation."""
