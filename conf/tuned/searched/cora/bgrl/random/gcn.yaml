# @package _global_
presets:
  tuned: a validation search of 4 settings (80.20 over 1 seed)
encoder:
  hidden:
  - 512
  - 256
  layers: null
framework:
  lr: 0.0005
