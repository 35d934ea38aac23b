# Presets from our validation searches apply, where there is one.
