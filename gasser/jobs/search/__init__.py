"""A search is a sweep whose jobs are trials: each draws its settings when it starts, from what the others found."""
