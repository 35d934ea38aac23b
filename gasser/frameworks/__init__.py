"""Training objectives, with labels and without."""
