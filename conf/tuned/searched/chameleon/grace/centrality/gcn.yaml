# @package _global_
presets:
  tuned: a validation search of 4 settings (62.46 over 1 seed)
encoder:
  hidden:
  - 256
  - 128
  layers: null
framework:
  lr: 0.000125
