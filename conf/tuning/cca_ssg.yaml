# The presets of `method=cca_ssg`, which has the parts of `method=random` but a search of its own.
