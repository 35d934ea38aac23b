"""The commands `gasser`, `gasser-apply` and `gasser-preset`."""
