"""The training loop that all frameworks share, with early stopping, checkpoints and CUDA graphs."""
