"""From overrides to a job's settings, and from those to its components."""
