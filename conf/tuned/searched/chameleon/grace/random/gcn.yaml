# @package _global_
presets:
  tuned: a validation search of 4 settings (60.95 over 1 seed)
encoder:
  hidden:
  - 256
  - 128
  layers: null
framework:
  lr: 0.000125
