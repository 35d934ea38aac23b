"""The linear probe and the scores."""
