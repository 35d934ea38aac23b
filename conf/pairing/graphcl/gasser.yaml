# @package _global_
# In a set, most graphs are too small for `size` to matter.
augmentation:
  search:
    size: null
    skip: [0, 16, 32]
    share: [0.1, 0.25, 0.5, 1.0]
