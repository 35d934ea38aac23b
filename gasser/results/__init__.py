"""What jobs store, and where they log."""
