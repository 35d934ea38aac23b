"""A small module for each format that graphs come in. `choose` picks one, and only then is its library imported."""
