"""From a file or a user's object to typed tables, and from those to a `Graph`. It knows no job and no config."""
