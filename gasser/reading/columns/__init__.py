"""From the columns of a node table to features and labels."""
