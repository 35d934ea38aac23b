# Only the preset that every augmentation shares applies.
